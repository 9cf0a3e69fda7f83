// What may need the operator: blocks, strangers and script attacks.

import { h } from "./dom.js";
import { button, heading, nothing, shortened, soft, tag } from "./parts.js";
import { isActive } from "./picture.js";
import { clock, count, effect, joined, term, unquoted, who, whole } from "./words.js";

export function blocksView(picture, ui) {
  const active = picture.blocks.filter(isActive).length;
  const [shown, controls] = shortened("blocks", picture.blocks, 3, ui);
  return [
    heading("Blocks", active > 0 && tag("bad", `${whole(active)} in force`)),
    !active && !shown.length && nothing(picture, "Nothing has been blocked."),
    h("ul", { class: "rows" }, shown.map((block) => blockRow(block, picture.now, ui))),
    controls,
  ];
}

function blockRow(block, now, ui) {
  const tone = { active: "bad", monitored: "wait" }[block.state] ?? "ended";
  const dropped = block.dropped > 0 && `${count(block.dropped, "packet")} dropped`;
  return h("li", { key: block.id, class: tone },
    h("p", { class: "title" }, h("b", null, who(block)), tag(tone, block.attack)),
    h("p", { class: "actions" },
      button("Why?", () => ui.explain(block), { "aria-label": `Why? ${who(block)}` }),
      isActive(block) && button("Unblock", () => ui.unblock(block), { "aria-label": `Unblock ${who(block)}` }),
    ),
    block.scope !== "sender" && h("p", null, effect(block)),
    h("p", null, term(block, now)),
    h("p", { class: "soft" }, joined(block.name && block.source, block.subdomain, dropped)),
  );
}

export function waitingView(picture, ui) {
  const strangers = picture.devices.filter((device) => device.status === "waiting");
  const [shown, controls] = shortened("waiting", strangers, 2, ui);
  return [
    heading("Waiting for approval", shown.length > 0 && tag("wait", count(strangers.length, "stranger"))),
    !shown.length && nothing(picture, "No unknown device is asking to join."),
    h("ul", { class: "rows" }, shown.map((device) => strangerRow(device, ui))),
    controls,
  ];
}

function strangerRow(device, ui) {
  const { key, name, mac, addresses, subdomain, port, present } = device;
  return h("li", { key, class: "wait" },
    h("p", { class: "title" }, h("b", null, name), !present && tag("ended", "offline")),
    h("p", { class: "actions" }, button("Approve", () => ui.approve(device), { "aria-label": `Approve ${name}` })),
    h("p", { class: "soft" }, joined(mac, addresses[0], subdomain, port && `port ${port}`)),
  );
}

export function alertsView(picture, ui) {
  const [shown, controls] = shortened("alerts", picture.alerts, 2, ui);
  return [
    heading("XSS alerts", shown.length > 0 && tag("xss", count(picture.alerts.length, "request"))),
    !shown.length && nothing(picture, "No web request has carried a script."),
    h("ul", { class: "rows" }, shown.map((alert) => alertRow(alert, picture))),
    controls,
  ];
}

function alertRow(alert, { now, nameAt }) {
  return h("li", { key: `${alert.time} ${alert.source} ${alert.source_port}`, class: "xss" },
    h("p", { class: "title" },
      h("b", null, alert.name ?? alert.source),
      soft("to ", h("bdi", null, nameAt.get(alert.target) ?? alert.target)),
      alert.blocked ? tag("bad", "stopped") : tag("xss", "reported"),
    ),
    h("p", { class: "actions soft" }, clock(alert.time, now)),
    h("p", { class: "soft" },
      h("bdi", null, `${alert.method} ${alert.host}${alert.path}`), alert.field && [", in ", h("bdi", null, alert.field)],
    ),
    h("code", { class: "payload", title: `As sent: ${alert.value}` }, unquoted(alert.value)),
  );
}
