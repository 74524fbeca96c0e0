// The list of a diff's files, by folder. It marks the one that is being read.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { update } from "../core/store.js";
import { revealed } from "../parts/code.js";
import { lineCounts } from "../parts/parts.js";
import { fileAtCursor, visit } from "./cursor.js";

const folderOf = (file) => file?.path.slice(0, file.path.lastIndexOf("/") + 1);
const pathText = (text) => h("bdi", revealed(text));

/** Makes the list's view. */
export function fileList() {
  let current = null;
  const mounted = (list) => {
    const listening = new AbortController();
    const look = () => {
      if (!list.isConnected) return listening.abort();
      const path = fileAtCursor()?.dataset.path;
      if (path === current) return;
      current = path;
      update();
      queueMicrotask(() => keepInView(list));
    };
    for (const name of ["scroll", "focusin"]) addEventListener(name, look, { signal: listening.signal });
  };
  return (title, size, files, remarks) => {
    const links = files.map((file, index) => {
      const folder = folderOf(file);
      const isNewFolder = folder && folder !== folderOf(files[index - 1]);
      return [
        isNewFolder && h("p", pathText(folder)),
        link(file, index, remarks.get(file.path), file.path === current),
      ];
    });
    const heading = h("header", h("h2", title), lineCounts(size));
    return h("nav.panel", { "aria-label": "Files" }, heading, h("div.links", { mounted }, links));
  };
}

/** Only the list scrolls, which `scrollIntoView` would not promise. */
function keepInView(list) {
  const top = list.querySelector("[aria-current]")?.offsetTop;
  if (top < list.scrollTop || top > list.scrollTop + list.clientHeight - 40)
    list.scrollTop = top - list.clientHeight / 2;
}

function link(file, index, remarks, isCurrent) {
  const onclick = () => visit(document.querySelectorAll(".file")[index]);
  const state = {
    "data-folded": !file.isOpen,
    "data-nested": Boolean(folderOf(file)),
    "aria-current": isCurrent && "true",
  };
  return h(
    "button",
    { key: file.path, onclick, tabindex: -1, title: file.path, ...state },
    h("span.path", pathText(file.path.slice(folderOf(file).length))),
    file.guarded && h("span.dot", { "data-tone": "warn" }),
    remarks && h("span.badge", { "data-tone": "live" }, count(remarks.length)),
    !file.binary && lineCounts(file),
  );
}
