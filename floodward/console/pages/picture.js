// An overview from the API, cut down to the chosen subdomain and the search, with trouble first.

import { unquoted } from "./words.js";

const BY_NAME = new Intl.Collator("en", { numeric: true });

/** The worst first. */
export const CONDITIONS = {
  blocked: { label: "Blocked", tone: "bad", sign: "×" },
  restricted: { label: "Partly blocked", tone: "bad", sign: "!" },
  reported: { label: "Would be blocked", tone: "bad", sign: "!" },
  waiting: { label: "Waiting", tone: "wait", sign: "?" },
  revoked: { label: "Revoked", tone: "wait", sign: "–" },
  unauthenticated: { label: "Not authenticated", tone: "absent" },
  online: { label: "Online", tone: "calm" },
  offline: { label: "Offline", tone: "absent" },
};
const RANKS = Object.keys(CONDITIONS);

export const isActive = (block) => block.state === "active";
export const isTrouble = (device) => Boolean(CONDITIONS[device.condition].sign);

function conditionOf(device, block) {
  if (block?.state === "monitored" && device.status !== "revoked") return "reported";
  if (device.status !== "admitted") return device.status;
  if (block) return "restricted";
  return device.present ? "online" : "offline";
}

/** By MAC, the widest block that still applies. */
function blocksByDevice({ blocks, now }) {
  const current = blocks.filter((block) => isActive(block) || (block.state === "monitored" && block.until > now));
  current.sort((one, other) => (one.scope === "sender") - (other.scope === "sender") || one.since - other.since);
  return new Map(current.map((block) => [block.mac, block]));
}

function matcher(search) {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...fields) => terms.every((term) => fields.join(" ").toLowerCase().includes(term));
}

export function pictureOf(overview, scope, search) {
  const { controller, now } = overview;
  const subdomains = controller.subdomains.filter(({ name }) => !scope || name === scope);
  subdomains.sort((one, other) => BY_NAME.compare(one.name, other.name));
  const isCentre = controller.role !== "subdomain";
  const isHere = (item) => !scope || item.subdomain === scope;
  const matches = matcher(search);
  const blockOf = blocksByDevice(overview);

  const everyDevice = overview.devices
    .filter((device) => isHere(device) && (isCentre || !device.remote))
    .map((device) => {
      const { name, mac, addresses, port, subdomain } = device;
      const block = blockOf.get(mac);
      const condition = conditionOf(device, block);
      const found = matches(name, mac, addresses, port, subdomain, block?.attack, CONDITIONS[condition].label);
      return { ...device, key: `${subdomain} ${mac}`, block, condition, found };
    })
    .sort((one, other) => BY_NAME.compare(one.name, other.name));
  const devices = everyDevice.filter((device) => device.found);
  devices.sort((one, other) => RANKS.indexOf(one.condition) - RANKS.indexOf(other.condition));

  const everyBlock = overview.blocks.filter(isHere);
  const blocks = everyBlock.filter((b) => matches(b.name, b.mac, b.source, b.target, b.attack, b.subdomain, b.id));
  blocks.sort((one, other) => isActive(other) - isActive(one));

  const everyAlert = overview.alerts.filter(isHere);
  const alerts = everyAlert.filter((a) =>
    matches("xss", a.name, a.mac, a.source, a.target, a.subdomain, a.host, a.path, a.field, unquoted(a.value)),
  );

  const known = overview.devices.filter((device) => device.status !== "waiting");
  const nameAt = new Map(known.flatMap(({ name, addresses }) => addresses.map((address) => [address, name])));

  const isSearching = Boolean(search.trim());
  return {
    now, controller, subdomains, isCentre, isSearching, nameAt, traffic: overview.traffic,
    everyDevice, everyBlock, everyAlert, devices, blocks, alerts,
  };
}
