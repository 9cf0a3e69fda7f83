// Subdomains on the backbone, each with its devices around it: by name while they fit, and then as dots.
// Devices are placed in the order of their names, so that one stays where it is when its state changes.

import { h } from "./dom.js";
import { button, heading, soft } from "./parts.js";
import { CONDITIONS, isTrouble } from "./picture.js";
import { count, joined, nameOf, whole } from "./words.js";

const MOST_DOTS = 600;

export function mapView(picture, ui, width) {
  const { subdomains, everyDevice, isCentre } = picture;
  const isCrowded = subdomains.length > 6;
  const columns = Math.max(Math.min(Math.floor(width / (isCrowded ? 130 : 220)), subdomains.length), 1);
  const isRoomy = columns === 1 && width > 500;
  const size = { width: width / columns, height: isCrowded || !everyDevice.length ? 104 : isRoomy ? 260 : 200 };
  const members = new Map(subdomains.map(({ name }) => [name, []]));
  for (const device of everyDevice) members.get(isCentre ? device.subdomain : subdomains[0]?.name)?.push(device);
  const shape = !isCentre ? "lone" : subdomains.length > columns ? "stacked" : "row";
  return [
    heading("Network", legend(everyDevice)),
    isCentre && h("p", { class: "centre" }, h("span", { class: "hub" }, "centre")),
    h("div", { class: `clusters ${shape}`, style: { gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` } },
      subdomains.map((subdomain) => cluster(subdomain, members.get(subdomain.name), size, picture, ui)),
    ),
    !subdomains.length && h("p", { class: "hint soft" }, "No subdomain has joined yet."),
    subdomains.length > 0 && !everyDevice.length && h("p", { class: "hint soft" },
      "No device has been seen yet. A new one will wait here for your approval; ",
      h("code", null, "--devices FILE"), " or ", h("code", null, "--enrol SECONDS"), " admits many at once.",
    ),
  ];
}

function legend(devices) {
  const seen = new Set(devices.map((device) => device.condition));
  return h("ul", { class: "legend soft" }, Object.entries(CONDITIONS).map(([condition, { label, tone, sign }]) =>
    seen.has(condition) && h("li", { class: tone }, h("i", { class: "node", "aria-hidden": "true" }, sign), label),
  ));
}

function cluster(subdomain, devices, size, { isCentre }, ui) {
  const isNamed = size.height >= 200 && devices.length <= 6 + size.width / 70;
  const shown = devices.filter((device, position) => position < MOST_DOTS || isTrouble(device)).slice(0, 2 * MOST_DOTS);
  const name = nameOf(subdomain.name);
  const isTaken = (x, y) => Math.abs(x) < (Math.abs(y) < 20 ? Math.min(18 + 4 * name.length, 52) : isCentre && y < 0 ? 4 : 0);
  const { spots, pitch } = isNamed ? ring(shown.length, size) : honeycomb(shown.length, size, isTaken);
  const trouble = isNamed ? [] : devices.filter((device) => isTrouble(device) && device.found);
  const listed = Math.ceil(size.width / 110);
  const hub = { class: `hub ${subdomain.up ? "" : "bad"}`, title: name };
  const wire = (to, kind) => h("line", { class: kind, x1: "50%", y1: "50%", x2: to.left, y2: to.top });
  return h("div", { key: name, class: "cluster", role: "group", "aria-label": name },
    h("div", { class: `field ${isNamed ? (size.width > 500 ? "roomy" : "") : "dots"}`, style: { height: `${size.height}px`, fontSize: `${pitch}px` } },
      h("svg", { "aria-hidden": "true" },
        isCentre && wire({ left: "50%", top: 0 }, subdomain.up ? "trunk" : "trunk bad"),
        isNamed && shown.map((device, position) => wire(spots[position], lookOf(device))),
      ),
      isCentre ? button(name, () => ui.toggleScope(subdomain.name), hub) : h("span", hub, name),
      shown.map((device, position) => spot(device, spots[position], isNamed, ui)),
    ),
    h("p", { class: "soft" }, joined(
      count(devices.length, "device"),
      subdomain.up ? size.width > 180 && `${count(Math.round(subdomain.forwarded_per_s), "packet")}/s` : "out of touch",
    )),
    trouble.length > 0 && h("p", { class: "listed" },
      trouble.slice(0, listed).map((device) =>
        button(shortName(device), () => ui.inspect(device), { key: device.key, class: `tag ${CONDITIONS[device.condition].tone}` }),
      ),
      trouble.length > listed && soft(`+${whole(trouble.length - listed)}`),
    ),
  );
}

function spot(device, { left, top, isAbove }, isNamed, ui) {
  const { label, sign } = CONDITIONS[device.condition];
  const title = joined(device.name, device.addresses[0], label, device.block?.attack);
  const content = [h("i", { class: "node" }, sign), isNamed && h("bdi", null, shortName(device))];
  return button(content, () => ui.inspect(device), {
    key: device.key,
    class: `spot ${lookOf(device)} ${isAbove ? "above" : ""}`,
    style: { left, top },
    title,
    "aria-label": title,
    // The table gives the keyboard the same, without hundreds of stops on the way.
    tabindex: !isNamed && -1,
  });
}

const lookOf = ({ condition, found }) => `${CONDITIONS[condition].tone} ${found ? "" : "faded"}`;

/** Names that were made from a MAC all begin alike, and only the beginning would fit. */
const shortName = ({ name, addresses }) => (/^device-[0-9a-f]{6}/.test(name) && addresses[0]) || name;

function at(x, y, { width, height }) {
  return { left: `${(50 + (100 * x) / width).toFixed(1)}%`, top: `${(50 + (100 * y) / height).toFixed(1)}%` };
}

/** None lies straight above the hub, where the backbone comes in. */
function ring(number, size) {
  const reach = { x: Math.min(size.width / 2 - 36, 240), y: size.height / 2 - 34 };
  const spots = Array.from({ length: number }, (_, position) => {
    const angle = (2 * Math.PI * (position + 0.5)) / number;
    const y = -reach.y * Math.cos(angle);
    return { ...at(reach.x * Math.sin(angle), y, size), isAbove: y < -1 };
  });
  return { spots, pitch: 26 };
}

/** The widest spacing at which they all fit into an oval, but for what the hub and its wire have taken. */
function honeycomb(number, size, isTaken) {
  const reach = { x: Math.max(size.width / 2 - 14, 50), y: size.height / 2 - 12 };
  for (let pitch = 24; ; pitch *= 0.92) {
    const cells = [];
    const rows = Math.floor(reach.y / (0.87 * pitch));
    const across = Math.ceil(reach.x / pitch);
    for (let row = -rows; row <= rows; row++) {
      for (let column = -across; column <= across; column++) {
        const [x, y] = [(column + (row & 1) / 2) * pitch, 0.87 * row * pitch];
        const distance = Math.hypot(x / reach.x, y / reach.y);
        if (distance <= 1 && !isTaken(x, y)) cells.push({ x, y, distance });
      }
    }
    if (cells.length >= number) {
      cells.sort((one, other) => one.distance - other.distance);
      return { spots: cells.slice(0, number).map(({ x, y }) => at(x, y, size)), pitch };
    }
  }
}
