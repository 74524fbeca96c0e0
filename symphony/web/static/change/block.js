// Some rows of a diff. The browser lays out only the blocks near the screen, and only those are highlighted.

import { h } from "../core/dom.js";
import { update } from "../core/store.js";
import { revealed } from "../parts/code.js";

export const ROWS_IN_BLOCK = 60;
const SIGNS = { added: "+", removed: "−" };

const blocks = new WeakMap();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => blocks.get(target).onScreen(target, isIntersecting)),
  { rootMargin: "600px" },
);

export class Block {
  #isNear = false;
  #source = null;
  #described = null; // the same description is skipped when drawing

  constructor(key, rows, file) {
    Object.assign(this, { key, rows, file });
  }

  onScreen(element, isNear) {
    this.#isNear = isNear;
    if (!element.isConnected) watcher.unobserve(element);
    else if (isNear && !this.file.source) this.file.readSource(() => this.#isNear);
    else if (isNear && !this.#source) update();
  }

  view(remarks) {
    if (this.#isNear && this.#source !== this.file.source) [this.#source, this.#described] = [this.file.source, null];
    this.#described ??= this.#describe(this.rows.map((row) => this.#row(row)));
    const remarked = remarks.length ? this.rows.map((row) => this.#remarkOn(row, remarks)) : [];
    if (!remarked.some(Boolean)) return this.#described;
    const below = (index) => remarked[index] && this.file.diff.remarks.view(remarked[index]);
    return this.#describe(this.#described.children.map((row, index) => [row, below(index)]));
  }

  #describe(content) {
    const mounted = (element) => (blocks.set(element, this), watcher.observe(element));
    return h("div.block", { key: this.key, "--rows": this.rows.length, mounted }, content);
  }

  #placeOf(row) {
    const { path, diff } = this.file;
    const side = row.new ? "new" : "old";
    return { head: diff.head, since: side === "old" ? diff.since : null, path, side, line: row[side] };
  }

  #remarkOn(row, remarks) {
    const { since, side, line } = this.#placeOf(row);
    return remarks.find((remark) => remark.line === line && remark.side === side && remark.since === since);
  }

  #row(row) {
    if (row.kind === "note") return h("div.row", { "data-kind": "note" }, h("span.numbers"), h("code", row.text));
    const place = this.#placeOf(row);
    const remark = () => this.file.diff.remarks.begin(place, row.text);
    const onkeydown = (event) => {
      if (!["c", "Enter"].includes(event.key) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      remark();
    };
    const numbers = { "data-old": row.old, "data-new": row.new, title: "Remark on this line", onclick: remark };
    return h(
      "div.row.stop",
      { "data-kind": row.kind, "data-edit": row.startsEdit, tabindex: -1, onkeydown },
      h("span.numbers", numbers),
      h("code", { "data-sign": SIGNS[row.kind] }, code(row, this.#source?.[place.side]?.[place.line - 1])),
    );
  }
}

/** The diff's own text is what is shown: colours are used only if they are for exactly that. */
function code({ text, differs: [from, to] = [0, 0] }, highlighted) {
  const pieces = highlighted?.map(([, piece]) => piece).join("") === text ? highlighted : [["", text]];
  let end = 0;
  return pieces.map(([kind, piece]) => {
    const start = end;
    end += piece.length;
    const cut = (at) => Math.max(at - start, 0);
    const [before, within, after] = [piece.slice(0, cut(from)), piece.slice(cut(from), cut(to)), piece.slice(cut(to))];
    const content = within ? [revealed(before), h("mark", revealed(within)), revealed(after)] : revealed(piece);
    return kind ? h("span", { "data-token": kind }, content) : content;
  });
}
