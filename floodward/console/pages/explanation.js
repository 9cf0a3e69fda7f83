// One block: who, why, until when, and how to undo it.

import { h } from "./dom.js";
import { button, soft, tag } from "./parts.js";
import { isActive } from "./picture.js";
import { clock, count, delay, effect, figure, joined, meaningOf, percent, term, who, whole } from "./words.js";

/** `block` lacks its votes and features until the controller has sent them. */
export function explanationView(block, picture, ui) {
  const { votes, features } = block;
  const isManual = block.attack === "manual";
  return [
    h("header", null,
      h("h2", null, h("bdi", null, who(block))),
      tag(isActive(block) ? "bad" : "ended", block.attack),
      button("Close", ui.closeExplanation),
    ),
    h("div", { class: "why" },
      h("p", null, meaningOf(block.attack), " ", h("b", null, `${effect(block)}.`)),
      h("dl", { class: "facts" }, Object.entries(facts(block, picture, isManual, ui)).map(([name, value]) =>
        value && [h("dt", null, name), h("dd", null, value)],
      )),
      features?.length > 0 && featuresView(features),
      votes?.length > 0 && votesView(votes, block.model),
      !votes?.length && !isManual && h("p", { class: "soft" }, votes ? "No vote is on record here." : "Loading the vote…"),
    ),
    h("footer", null,
      ui.outcome && h("p", { class: `notice ${ui.outcome.tone}`, role: "status" }, ui.outcome.text),
      isActive(block) && button("Unblock", () => ui.unblock(block), { class: "primary" }),
      !isManual && !block.mistake && [
        button("Mark as mistake", () => ui.markMistake(block)),
        soft(`A mistake is ${isActive(block) ? "lifted too, and " : ""}kept for training.`),
      ],
    ),
  ];
}

function facts(block, { now, nameAt }, isManual, ui) {
  const rule = Object.entries(block.match).map(([field, value]) => `${field}=${[value].flat().join("/")}`);
  const packets = count(block.evidence_packets, "packet");
  return {
    Sender: joined(block.source, block.mac) || "Many, from outside",
    Where: joined(block.subdomain, block.port && `port ${block.port}`),
    Target: !isManual && (joined(block.target, nameAt.get(block.target)) || "Many"),
    Since: joined(
      clock(block.since, now),
      block.after_s > 0 && `${delay(block.after_s)} after the attack's first packet`,
      block.offences > 1 && `offence ${block.offences}`,
    ),
    Term: term(block, now),
    Dropped: block.dropped !== null && block.state !== "monitored" && count(block.dropped, "packet"),
    Rule: block.scope !== "sender" && h("code", null, rule.join(" ")),
    Evidence: block.evidence_packets > 0 && button(`Download ${packets} as pcap`, () => ui.download(block), { class: "plain" }),
    ID: h("code", null, block.id),
  };
}

function featuresView(features) {
  const number = (content) => h("td", { class: "number" }, content);
  return h("div", null,
    h("h3", null, "What weighed most"),
    h("table", { class: "features" },
      h("thead", null, h("tr", null,
        h("th", null, "Feature"),
        h("th", { class: "number" }, "Here"),
        h("th", { class: "number" }, "Ordinary"),
        h("th", null, "Weight"),
      )),
      h("tbody", null, features.map((feature) => h("tr", null,
        h("td", null, feature.meaning, h("code", null, feature.name)),
        number(h("b", null, figure(feature.value))),
        number(soft(figure(feature.ordinary))),
        h("td", null, h("svg", { class: "weight", role: "img" },
          h("title", null, `Turned ${percent(feature.weight)} of the vote`),
          h("rect", { width: percent(feature.weight / features[0].weight), rx: 3 }),
        )),
      ))),
    ),
  );
}

function votesView(votes, model) {
  const against = votes.filter(({ vote }) => vote !== "normal");
  const share = percent(against.reduce((sum, { weight }) => sum + weight, 0));
  return h("div", null,
    h("h3", null, "The vote"),
    h("p", { class: "soft" },
      `${whole(against.length)} of ${count(votes.length, "member")} of the model “${model}” saw an attack, with ${share} of the weight.`,
    ),
    h("ul", { class: "votes" }, votes.map(({ member, weight, vote }) =>
      h("li", { class: vote === "normal" ? "calm" : "bad" }, h("b", null, vote), joined(member, percent(weight))),
    )),
  );
}
