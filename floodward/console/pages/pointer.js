// What the pointer is about to do, so that a refresh does not move a button from under it.

const AIM_MS = 5000;

let isPressed = false;
let aim = null;

addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
addEventListener("pointermove", ({ target, buttons, pointerType }) => {
  isPressed &&= buttons > 0; // a release over a menu or another window is not reported
  aim = pointerType === "mouse" && target.closest?.("button") ? { target, at: Date.now() } : null;
}, true);
for (const ending of ["pointerup", "pointercancel", "change", "keydown", "blur"]) {
  // A press moves the focus, and only the window's loss of it ends anything.
  addEventListener(ending, () => ([isPressed, aim] = [false, null]), ending !== "blur");
}

/** Whether an element should keep its content for now. */
export function mustHoldStill(element) {
  return isPressed || (aim !== null && element.contains(aim.target) && Date.now() - aim.at < AIM_MS);
}
