// A reviewer's unsent words: remarks on lines, and a text about the whole.

import { h } from "../core/dom.js";
import { shortHead } from "../core/format.js";
import { drafts, update } from "../core/store.js";
import { isSendKey, textBox } from "../parts/controls.js";

const QUOTED_CHARACTERS = 300;

/** A place is {head, since, path, side, line}. `since` is set for a removed line of a comparison with an earlier head. */
const idOf = ({ head, since, path, side, line }) => JSON.stringify([head, since, path, side, line]);

export class Remarks {
  #editing = null;

  constructor(issue) {
    this.name = `review.${issue}`;
    this.draft = drafts.get(this.name) ?? { text: "", lines: [] };
  }

  get written() {
    return this.draft.lines.filter((remark) => remark.text.trim());
  }

  get count() {
    return this.written.length;
  }

  get isEmpty() {
    return !this.count && !this.draft.text.trim();
  }

  setText(text) {
    this.#keep({ text });
  }

  /** Opens the remark on this line, or a new one. */
  begin(place, quote) {
    const id = (this.#editing = idOf(place));
    const isNew = !this.written.some((remark) => remark.id === id);
    const added = isNew ? [{ ...place, id, quote: quote.slice(0, QUOTED_CHARACTERS), text: "" }] : [];
    this.#keep({ lines: [...this.written, ...added] });
  }

  remove(id) {
    this.#keep({ lines: this.draft.lines.filter((remark) => remark.id !== id) });
  }

  /** Drops what was sent, and keeps what was typed meanwhile. */
  forget(sent) {
    const { text, lines } = this.draft;
    this.#keep({ text: text === sent.text ? "" : text, lines: lines.filter((remark) => !sent.lines.includes(remark)) });
  }

  /** A number means another line in another commit, so a remark made there goes into the text, with its line quoted. */
  asFields(head) {
    const { here = [], elsewhere = [] } = Object.groupBy(this.written, (remark) => {
      return remark.head === head && !remark.since ? "here" : "elsewhere";
    });
    const quoted = elsewhere.map((remark) => `${placeName(remark, head)}:\n> ${remark.quote}\n${remark.text}`);
    return {
      text: [this.draft.text, ...quoted].join("\n\n").trim() || undefined,
      remarks: here.length ? here.map(({ path, line, side, text }) => ({ path, line, side, text })) : undefined,
    };
  }

  /** The remark below its line. */
  view(remark) {
    const { id, text } = remark;
    const toLine = (event) => event.target.closest(".remark").previousElementSibling.focus({ preventScroll: true });
    const finish = (event) => {
      toLine(event);
      this.#editing = null;
      this.#keep({ lines: this.written });
    };
    const button = (label, onclick) => h("button", { key: label, "data-look": "small", onclick }, label);
    const remove = button("Delete", (event) => (toLine(event), this.remove(id)));
    if (this.#editing !== id && text.trim()) {
      const edit = button("Edit", () => this.begin(remark, remark.quote));
      return h("div.remark", { key: id }, h("p", text), h("div.tools", edit, remove));
    }
    const write = (text) => {
      this.#editing = id;
      this.#keep({ lines: this.draft.lines.map((other) => (other.id === id ? { ...other, text } : other)) });
    };
    const onkeydown = (event) => void ((isSendKey(event) || event.key === "Escape") && finish(event));
    const mounted = (box) => this.#editing === id && box.focus();
    const box = textBox(`Remark on line ${remark.line}`, text, write, { onkeydown, mounted });
    return h("div.remark", { key: id }, box, h("div.tools", button("Keep", finish), remove));
  }

  #keep(changes) {
    this.draft = { ...this.draft, ...changes };
    drafts.set(this.name, this.draft);
    update();
  }
}

export function placeName({ head, since, path, side, line }, shownHead) {
  const commit = since ?? (head !== shownHead && head);
  return `${path}, ${side === "old" ? "removed line" : "line"} ${line}${commit ? ` of ${shortHead(commit)}` : ""}`;
}
