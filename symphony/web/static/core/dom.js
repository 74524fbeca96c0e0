// Describes a page as values, and changes only what differs in the real one. So focus, selection, scrolling and
// typed text outlast an update. Strings become text nodes, and nothing here parses markup.

const UNPRINTABLE =
  /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const described = new WeakMap();

/**
 * h("a.button", {href, onclick, key, mounted}, ...children). The attributes may be left out, and empty children are
 * skipped. `mounted` is called with a new element, once that is in the page.
 */
export function h(selector, ...children) {
  const hasProps = children[0]?.constructor === Object && !children[0].selector;
  const props = hasProps ? children.shift() : {};
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  return { selector, props, children: shown.map((child) => (child.selector ? child : String(child))) };
}

export function render(root, ...children) {
  const { anchorNode, focusNode, isCollapsed } = getSelection();
  patchChildren(root, h("div", children).children, isCollapsed ? [] : [anchorNode, focusNode]);
}

function identity(wanted) {
  return typeof wanted === "string" ? "" : `${wanted.selector} ${wanted.props.key ?? ""}`;
}

function patchChildren(parent, children, selected) {
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const name = identity(described.get(node) ?? "");
    if (!spare.has(name)) spare.set(name, []);
    spare.get(name).push(node);
  }
  const nodes = children.map((wanted) => patch(spare.get(identity(wanted))?.pop(), wanted, selected));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  arrange(parent, nodes, [document.activeElement, ...selected]);
}

/** A node that is moved loses its focus and selection, so the others move around the one that is in use. */
function arrange(parent, nodes, inUse) {
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays = node === next || (isAhead(node, next) && inUse.some((used) => node.contains(used)));
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function isAhead(node, next) {
  return node.parentNode && next && next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
}

function patch(node, wanted, selected) {
  const before = node && described.get(node);
  if (before === wanted) return node;
  if (typeof wanted === "string") {
    // Selected text catches up once it is let go.
    if (node && (selected.includes(node) || selected.includes(node.parentNode))) return node;
    node ??= document.createTextNode("");
    node.data = wanted.replace(UNPRINTABLE, "");
  } else {
    if (!node && wanted.props.mounted) queueMicrotask(() => wanted.props.mounted(node));
    node ??= create(wanted.selector);
    patchProps(node, before?.props ?? {}, wanted.props);
    patchChildren(node, wanted.children, selected);
  }
  described.set(node, wanted);
  return node;
}

function create(selector) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return element;
}

function patchProps(element, before, props) {
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (name === "value") {
      if (element.value !== value) element.value = value;
    } else if (name === "key" || name === "mounted" || value === before[name]) continue;
    else if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value ?? "");
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}
