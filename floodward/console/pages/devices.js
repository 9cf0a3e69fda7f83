// Every device, in a table.

import { h } from "./dom.js";
import { button, heading, nothing, shortened, soft, tag } from "./parts.js";
import { CONDITIONS } from "./picture.js";
import { count, whole } from "./words.js";

export function devicesView(picture, ui) {
  const { devices, everyDevice, isCentre, isSearching } = picture;
  const [shown, controls] = shortened("devices", devices, 20, ui);
  const column = (title, kind) => h("th", { class: kind, scope: "col" }, title);
  return [
    heading("Devices", soft(isSearching && `${whole(devices.length)} of `, count(everyDevice.length, "device"))),
    !shown.length && nothing(picture, "No device has been seen yet."),
    shown.length > 0 && h("table", null,
      h("thead", null, h("tr", null,
        column("Name"), column("State"), column("Address"), column("MAC", "minor"),
        isCentre && column("Subdomain", "minor"), column(isCentre ? "Gets in by" : "Port", "minor"),
      )),
      h("tbody", null, shown.map((device) => deviceRow(device, isCentre, ui))),
    ),
    controls,
  ];
}

function deviceRow(device, isCentre, ui) {
  const { label, tone } = CONDITIONS[device.condition];
  const why = { class: "plain", "aria-label": `${device.block?.attack}: explain the block on ${device.name}` };
  const entry = device.status !== "waiting" && device.authentication;
  // Nearly every device has a link-local address beside its real one.
  const addresses = device.addresses.filter((address, position) => position === 0 || !address.startsWith("fe80:"));
  return h("tr", { key: device.key },
    h("td", null, h("b", null, device.name)),
    h("td", null, tag(tone, label), " ", device.block && button(device.block.attack, () => ui.explain(device.block), why)),
    h("td", { title: device.addresses.join(", ") }, addresses.map((address) => h("div", null, address))),
    h("td", { class: "minor" }, h("code", null, device.mac)),
    isCentre && h("td", { class: "minor" }, device.subdomain),
    h("td", { class: "minor" }, isCentre ? entry : device.port),
  );
}
