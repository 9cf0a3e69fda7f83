// Pieces that several views use.

import { h } from "./dom.js";
import { whole } from "./words.js";

const MORE_AT_ONCE = 200;

export const tag = (tone, text) => h("span", { class: `tag ${tone}` }, text);
export const soft = (...text) => h("span", { class: "soft" }, ...text);
export const heading = (title, ...rest) => h("header", null, h("h2", null, title), ...rest);

export function nothing(picture, text) {
  return h("p", { class: "soft" }, picture.isSearching ? "Nothing here matches the search." : text);
}

export function button(label, action, properties) {
  // By a double click's second half, another row's button may have moved under the pointer.
  const onclick = (event) => event.detail < 2 && action();
  return h("button", { type: "button", onclick, ...properties }, label);
}

/** The items of a long list that are on show, and the buttons that change how many. */
export function shortened(name, items, usual, ui) {
  const limit = ui.lengths.get(name) ?? usual;
  const rest = items.length - limit;
  const more = rest > MORE_AT_ONCE ? `Show ${MORE_AT_ONCE} more of ${whole(rest)}` : `Show ${rest} more`;
  const controls = h("footer", null,
    rest > 0 && button(more, () => ui.setLength(name, limit + MORE_AT_ONCE), { class: "plain" }),
    limit > usual && items.length > usual && button("Show fewer", () => ui.setLength(name, usual), { class: "plain" }),
  );
  return [items.slice(0, limit), controls];
}
