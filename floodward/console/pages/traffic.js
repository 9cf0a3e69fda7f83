// Packets forwarded and dropped. Each has a lane and a scale of its own, or a flood would flatten all else.

import { h } from "./dom.js";
import { heading, soft } from "./parts.js";
import { clock, count, span, who, whole } from "./words.js";

const [SHORTEST_S, STEP_S, LONGEST_S] = [60, 20, 600];
const TICKS = [0, 25, 50, 75, 100];
const MOST_MARKS = 100;

export function trafficView({ traffic, everyBlock, now }, ui) {
  const age = now - (traffic.find((rate) => rate.forwarded || rate.dropped)?.time ?? now);
  const seconds = Math.min(Math.max(STEP_S * Math.ceil(age / STEP_S), SHORTEST_S), LONGEST_S);
  const rates = traffic.slice(-seconds - 1);
  const end = rates.at(-1)?.time ?? now;
  const place = (time) => Math.min(100 - (100 * (end - time)) / seconds, 100);
  const pointed = ui.pointedShare !== null && rates.find(({ time }) => time >= end - seconds * (1 - ui.pointedShare));
  const marks = everyBlock.filter(({ since }) => place(since) >= 0).slice(0, MOST_MARKS).map((block) =>
    h("circle", { key: block.id, class: "mark", cx: `${place(block.since)}%`, cy: "100%", r: 4.5, onclick: () => ui.explain(block) },
      h("title", null, `${clock(block.since, now)} ${who(block)}: ${block.attack}`),
    ),
  );
  const onpointermove = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    ui.pointAt((clientX - left) / width);
  };

  function lane(title, field, tone, extras) {
    const peak = Math.max(0, ...rates.map((rate) => rate[field]));
    const top = roundAbove(Math.max(1.2 * peak, 10));
    const points = rates.map((rate) => `${place(rate.time).toFixed(2)} ${(100 - (100 * rate[field]) / top).toFixed(1)}`);
    const reading = count(Math.round((pointed || rates.at(-1))?.[field] ?? 0), "packet");
    return h("figure", { class: `lane ${tone}` },
      h("figcaption", null,
        h("b", null, title),
        soft(`${reading}/s ${pointed ? `at ${clock(pointed.time, now)}` : "now"}`),
      ),
      h("svg", { role: "img", "aria-label": `${title}: at most ${whole(peak)} packets a second` },
        ["0%", "100%"].map((y) => h("line", { class: "rule", x2: "100%", y1: y, y2: y })),
        TICKS.map((x) => upright("rule", x)),
        points.length > 0 && h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", overflow: "visible" },
          h("path", { class: "area", d: `M${place(rates[0].time)} 100L${points.join("L")}V100` }),
          h("path", { class: "edge", d: `M${points.join("L")}` }),
        ),
        h("text", { x: 4, y: 13 }, whole(top)),
        pointed && upright("cursor", place(pointed.time)),
        extras,
      ),
    );
  }

  return [
    heading("Traffic", soft(`The last ${span(seconds)}`)),
    h("div", { class: "lanes", onpointermove, onpointerleave: () => ui.pointAt(null) },
      lane("Forwarded", "forwarded", "calm"),
      lane("Dropped", "dropped", "bad", marks),
    ),
    h("svg", { class: "axis", "aria-hidden": "true" }, TICKS.map((x) =>
      h("text", { x: `${x}%`, y: 18, "text-anchor": { 0: "start", 100: "end" }[x] ?? "middle" },
        clock(end - seconds * (1 - x / 100), now),
      ),
    )),
  ];
}

const upright = (kind, x) => h("line", { class: kind, x1: `${x}%`, x2: `${x}%`, y2: "100%" });

function roundAbove(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 1.5, 2, 3, 5, 10].find((step) => step * power >= value);
}
