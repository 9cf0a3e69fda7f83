// Numbers, times and blocks, as people say them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const TIME = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const PROTOCOLS = { 1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "ICMPv6" };

const ATTACKS = new Map(Object.entries({
  "syn-flood": "It opened connections rapidly and did not finish them.",
  "ack-flood": "It sent a stream of TCP segments that belong to no connection.",
  "rst-flood": "It sent a stream of TCP resets that belong to no connection.",
  "udp-flood": "It sent a stream of UDP or tunnel packets that look like no ordinary exchange.",
  "icmp-flood": "It sent ICMP messages far faster than a health check does.",
  "fragment-flood": "It sent a stream of IP fragments.",
  "http-flood": "It sent web requests far faster than a client needs to.",
  "mqtt-flood": "It sent MQTT messages or connections far faster than a sensor does.",
  "slow-attack": "It held many connections open without finishing their requests.",
  "port-scan": "It tried one port after another.",
  "host-sweep": "It tried one address after another.",
  "ping-of-death": "It sent fragments that add up to more than an IP packet can hold.",
  land: "It sent packets that bear their target's own address as the source.",
  smurf: "Pings to a broadcast address set many hosts answering one victim.",
  teardrop: "It sent IP fragments that overlap.",
  reflection: "Many hosts answered questions that the victim never asked.",
  manual: "An operator blocked it.",
}));

export const whole = (value) => WHOLE.format(value);
export const figure = (value) => (typeof value === "string" ? value : (value >= 100 ? WHOLE : FINE).format(value));
export const percent = (share) => `${whole(100 * share)}%`;
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");
export const meaningOf = (attack) => ATTACKS.get(attack);
export const nameOf = (subdomain) => subdomain || "switch";

export function clock(time, now) {
  const day = DAY.format(1000 * time);
  return `${day === DAY.format(1000 * now) ? "" : `${day}, `}${TIME.format(1000 * time)}`;
}

export function span(seconds) {
  const all = Math.max(Math.round(seconds), 0);
  if (all < 60) return `${all} s`;
  if (all < 3600) return `${Math.floor(all / 60)} min${all % 60 ? ` ${all % 60} s` : ""}`;
  if (all < 2 * 86400) return `${Math.floor(all / 3600)} h ${Math.floor((all % 3600) / 60)} min`;
  return count(Math.floor(all / 86400), "day");
}

export const delay = (seconds) => (seconds < 1 ? `${figure(1000 * seconds)} ms` : `${figure(seconds)} s`);

/** Unlike decodeURIComponent, this takes broken escapes too. A plus sign stays what it is. */
export const unquoted = (text) => new URLSearchParams(`text=${text.replace(/[&+]/g, encodeURIComponent)}`).get("text");

export const who = (block) => block.name ?? block.source ?? block.mac ?? "Many senders";

export function effect({ scope, action, match, target, state }) {
  const port = match.tcp_dst ?? match.udp_dst;
  const protocol = PROTOCOLS[match.ip_proto] ?? `IP protocol ${match.ip_proto}`;
  const kind = `${protocol} traffic${target ? ` to ${target}` : ""}${port ? ` port ${port}` : ""}`;
  const what = { sender: "All its traffic", flow: `Its ${kind}`, crowd: `Outside ${kind} of this kind` }[scope];
  const verb = { active: "is", monitored: "would be" }[state] ?? "was";
  return `${what} ${verb} ${action === "limit" ? "rate-limited" : "dropped"}`;
}

export function term({ state, since, until, mistake }, now) {
  if (state === "monitored") return `Reported at ${clock(since, now)}, in monitor mode`;
  if (state !== "active") {
    const ending = `${state === "lifted" ? "Lifted" : "Ended"} at ${clock(until, now)}`;
    return mistake ? `${ending}, marked as a mistake` : ending;
  }
  return until === null ? "Until someone lifts it" : `Until ${clock(until, now)}, ${span(until - now)} left`;
}
