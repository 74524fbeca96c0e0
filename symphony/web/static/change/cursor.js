// Moves through a diff by keyboard. The cursor is the browser's focus.

const all = (selector) => [...document.querySelectorAll(`.diff ${selector}`)];
const topEdge = () => document.querySelector(".toolbar > .tools").getBoundingClientRect().bottom;

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > topEdge() && top < innerHeight;
}

/** The focus if it is in sight. Once the reader has scrolled away from it, the top of the screen. */
function cursor() {
  const focused = document.activeElement;
  if (focused.closest(".file") && isInView(focused)) return focused;
  const file = all(".file").find(isInView);
  if (!file || file.getBoundingClientRect().top >= topEdge()) return file;
  const block = [...file.querySelectorAll(".block")].find(isInView);
  return [...(block?.children ?? [])].find(isInView) ?? file;
}

export const fileAtCursor = () => cursor()?.closest(".file");

function neighbour(selector, step) {
  const from = cursor();
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isBeyond = (element) => !from || from.compareDocumentPosition(element) & side;
  return step > 0 ? all(selector).find(isBeyond) : from && all(selector).findLast(isBeyond);
}

function moveTo(element, block) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block });
}

export function visit(file) {
  file?.querySelector(".fold").focus({ preventScroll: true });
  file?.scrollIntoView({ block: "start" });
}

function fold() {
  const file = fileAtCursor();
  if (!file) return;
  if (file.getBoundingClientRect().top < topEdge()) visit(file);
  file.querySelector(".fold").focus({ preventScroll: true });
  file.querySelector(".fold").click();
}

export const CURSOR_KEYS = {
  j: () => moveTo(neighbour(".stop", 1), "nearest"),
  k: () => moveTo(neighbour(".stop", -1), "nearest"),
  ".": () => moveTo(neighbour("[data-edit]", 1), "center"),
  ",": () => moveTo(neighbour("[data-edit]", -1), "center"),
  "]": () => visit(neighbour(".fold", 1)?.closest(".file")),
  "[": () => visit(neighbour(".fold", -1)?.closest(".file")),
  x: fold,
};
