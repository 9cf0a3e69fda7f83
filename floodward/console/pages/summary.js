// The state of things at a glance: headline figures, and warnings about the controllers themselves.

import { h } from "./dom.js";
import { soft } from "./parts.js";
import { isActive } from "./picture.js";
import { whole } from "./words.js";

const MOST_NAMED = 8;

export function figuresView({ everyDevice, everyBlock, everyAlert, subdomains, isCentre }) {
  const known = everyDevice.filter((device) => device.status !== "waiting");
  const online = known.filter((device) => device.present && device.status === "admitted");
  const up = subdomains.filter((subdomain) => subdomain.up).length;
  const switches = subdomains.reduce((sum, subdomain) => sum + subdomain.switches, 0);
  const tile = (title, value, tone, total) =>
    h("div", { class: `card ${value ? tone : ""}` },
      h("dt", null, title),
      h("dd", null, whole(value), total > 0 && soft(` of ${whole(total)}`)),
    );
  return [
    isCentre ? tile("Subdomains up", up, "", subdomains.length) : tile("Switches connected", switches, ""),
    tile("Devices online", online.length, "", known.length),
    tile("Blocks in force", everyBlock.filter(isActive).length, "bad"),
    tile("Strangers waiting", everyDevice.length - known.length, "wait"),
    tile("Recent XSS alerts", everyAlert.length, "xss"),
  ];
}

export const notice = (tone, title, text) =>
  h("p", { key: title, class: `notice ${tone}` }, h("b", null, title), " ", text);

export function warningsView({ controller, subdomains, isCentre }) {
  const about = (test, tone, title, text) => {
    const names = subdomains.filter(test).map(({ name }) => name);
    const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    const where = isCentre ? `: ${names.slice(0, MOST_NAMED).join(", ")}${rest}.` : ".";
    return names.length > 0 && notice(tone, `${title}${where}`, text);
  };
  return [
    controller.role === "standby" &&
      notice("wait", "This centre is on standby.", "Open the dashboard of the one in office."),
    controller.centre_in_touch === false &&
      notice("wait", "The centre is out of touch.", "This subdomain goes on defending itself."),
    about((one) => !one.up, "bad", "Controller out of touch", "What is shown of it may be out of date."),
    about((one) => one.up && !one.switches, "wait", "No switch is connected", "Nothing is inspected until one is."),
    about((one) => one.monitor, "wait", "Monitor mode", "Attacks are reported, and nothing is dropped."),
  ];
}
