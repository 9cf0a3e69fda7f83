// Polls the controller, draws every view, and carries out what the operator asks.

import * as api from "./api.js";
import { devicesView } from "./devices.js";
import { h, patch } from "./dom.js";
import { explanationView } from "./explanation.js";
import { mapView } from "./map.js";
import { isActive, pictureOf } from "./picture.js";
import { mustHoldStill } from "./pointer.js";
import { figuresView, notice, warningsView } from "./summary.js";
import { trafficView } from "./traffic.js";
import { alertsView, blocksView, waitingView } from "./trouble.js";
import { clock } from "./words.js";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 10000;
const OUTCOME_MS = 8000;

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const underWay = new Set();
let overview = null;
let fault = null; // of the last poll
let explained = null; // the block in the dialog
let latestPoll = 0;
let pollTimer, outcomeTimer;

const ui = {
  lengths: new Map(),
  pointedShare: null, // how far along the traffic chart the pointer is
  outcome: null, // of the last action
  setLength(list, length) {
    ui.lengths.set(list, length);
    draw();
  },
  pointAt(share) {
    ui.pointedShare = share;
    patch(page.traffic, trafficView(currentPicture(), ui));
  },
  toggleScope(name) {
    page.scope.value = page.scope.value === name ? "" : name;
    poll();
  },
  inspect(device) {
    if (device.block) return ui.explain(device.block);
    page.search.value = device.mac;
    draw();
    page.devices.focus();
  },
  explain(block) {
    [explained, ui.outcome] = [block, null];
    draw();
    page.explanation.showModal();
    poll();
  },
  closeExplanation: () => page.explanation.close(),
  unblock: ({ id }) => act(`blocks/${id}/unblock`),
  markMistake: ({ id }) => act(`blocks/${id}/mistake`),
  approve: ({ mac }) => act(`devices/${mac}/approve`),
  download: ({ id }) => act(`blocks/${id}/evidence`, (path) => api.download(path, `floodward-${id}.pcap`)),
};

async function act(path, send = api.post) {
  if (underWay.has(path)) return;
  underWay.add(path);
  ui.outcome = await send(path).then(
    ({ message }) => ({ tone: "calm", text: message }),
    ({ message }) => ({ tone: "bad", text: message }),
  );
  underWay.delete(path);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => {
    ui.outcome = null;
    draw();
  }, OUTCOME_MS);
  draw();
  poll();
}

async function fetchAll(scope, block) {
  const [fresh, traffic, detail] = await Promise.all([
    api.get("overview"),
    scope && api.get(`traffic?subdomain=${encodeURIComponent(scope)}`).catch(() => []),
    // A block that the controller has forgotten stays on show as it last was.
    block && api.get(`blocks/${block.id}`).catch(() => ({ votes: [], ...block })),
  ]);
  return { fresh: scope ? { ...fresh, traffic } : fresh, detail };
}

async function poll() {
  clearTimeout(pollTimer);
  if (!api.hasToken()) return draw();
  const number = ++latestPoll;
  const { fresh, detail, error } = await fetchAll(page.scope.value, explained).catch((error) => ({ error }));
  if (number !== latestPoll) return;
  [overview, fault] = [fresh ?? overview, error];
  if (detail && detail.id === explained?.id) explained = detail;
  if (fault?.status !== 401) pollTimer = setTimeout(poll, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
  draw();
}

function currentPicture() {
  return pictureOf(overview, page.scope.value, page.search.value);
}

function faultView() {
  if (fault.status === 401) return notice("bad", "The controller refused this token.", "");
  const stale = overview ? `This is how things stood at ${clock(overview.now, overview.now)}. ` : "";
  return notice("bad", fault.message, `${stale}The page keeps trying.`);
}

function draw() {
  if (mustHoldStill(page.notices)) return;
  const isLocked = !api.hasToken() || fault?.status === 401;
  const picture = !isLocked && overview && currentPicture();
  const [tone, pulse] = isLocked ? ["wait", "Locked"] : fault ? ["bad", "No contact"] : picture ? ["good", "Live"] : ["wait", "Connecting"];
  page["sign-in"].hidden = !isLocked;
  page.board.hidden = page.search.hidden = !picture;
  page.scope.hidden = !picture?.isCentre;
  page.board.classList.toggle("stale", Boolean(fault));
  patch(page.pulse, h("span", { class: tone }, pulse));
  patch(page.notices, fault && faultView(), picture && !fault && warningsView(picture));
  patch(page.toast, ui.outcome && !explained && h("p", { class: `notice ${ui.outcome.tone}` }, ui.outcome.text));
  if (picture) drawBoard(picture);
  else page.explanation.close();
}

function drawBoard(picture) {
  const blocks = overview.blocks.filter(isActive).length;
  document.title = `${blocks ? `(${blocks}) ` : ""}Floodward`;
  const names = overview.controller.subdomains.map(({ name }) => name).sort();
  patch(page.scope,
    h("option", { value: "" }, "All subdomains"),
    names.map((name) => h("option", { key: name, value: name }, name)),
  );
  patch(page.figures, figuresView(picture));
  if (!mustHoldStill(page.trouble)) {
    patch(page.blocks, blocksView(picture, ui));
    patch(page.waiting, waitingView(picture, ui));
    patch(page.alerts, alertsView(picture, ui));
  }
  patch(page.map, mapView(picture, ui, page.map.clientWidth - 32));
  patch(page.traffic, trafficView(picture, ui));
  if (!mustHoldStill(page.devices)) patch(page.devices, devicesView(picture, ui));
  if (explained) patch(page.explanation, explanationView(explained, picture, ui));
}

function signIn() {
  api.takeTokenFromAddress();
  fault = null;
  poll();
  draw();
}

page["sign-in"].onsubmit = (event) => {
  event.preventDefault();
  api.keepToken(event.target.token.value);
  event.target.reset();
  signIn();
};
page.explanation.onclose = () => {
  explained = null;
  patch(page.explanation);
};
page.explanation.onpointerdown = ({ target, offsetX }) => target === page.explanation && offsetX < 0 && target.close();
page.scope.onchange = poll;
page.search.oninput = draw;
addEventListener("resize", draw);
addEventListener("hashchange", signIn);
document.addEventListener("visibilitychange", poll);
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input") && !explained) {
    event.preventDefault();
    page.search.focus();
  }
});
signIn();
