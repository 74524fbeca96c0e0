// Keeps an update from taking the focus away, or from putting another row's button under the pointer.

let pointer = null; // where the mouse is
let slidIn = null;

addEventListener("pointermove", (event) => {
  pointer = event.pointerType === "mouse" ? [event.clientX, event.clientY] : null;
  if (!slidIn?.contains(event.target)) slidIn = null;
});

const underPointer = () => pointer && document.elementFromPoint(...pointer)?.closest("li button");

export function steadily(draw) {
  const pointed = underPointer();
  const around = [];
  for (let node = document.activeElement; node && node !== document.body; node = node.parentElement) around.push(node);
  draw();
  const nowPointed = underPointer();
  if (nowPointed !== pointed) slidIn = nowPointed;
  if (around.length && !isUsable(around[0])) focusWithin(around.find(isUsable));
}

const isUsable = (node) => node.isConnected && !node.disabled && !node.closest("[inert]");

/** Never on another button, which the next press of the same key would set off. */
function focusWithin(container) {
  if (!container.hasAttribute("tabindex")) container.tabIndex = -1;
  container.focus({ preventScroll: true });
}

/** True, once, for a click on a button that came to the pointer rather than the pointer to it. */
export function wasUnaimed(click) {
  const isUnaimed = click.detail > 0 && click.currentTarget === slidIn;
  slidIn = null;
  return isUnaimed;
}
