// One file of a diff: its heading, its hunks, and the unchanged lines between them.

import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { update } from "../core/store.js";
import { revealed } from "../parts/code.js";
import { toast } from "../parts/controls.js";
import { badge, lineCounts } from "../parts/parts.js";
import { Block, ROWS_IN_BLOCK } from "./block.js";
import { hunksOf } from "./patch.js";

const FIRST_ROWS = 15_000;
const MODES = { 100755: "executable", 100644: "no longer executable", 120000: "symbolic link", 160000: "submodule" };

export class FileDiff {
  source = null; // {old, new}: the whole file, highlighted, once it has been on the screen
  #hunks = null;
  #blocks = new Map(); // by the hunk's index, and for the lines before it, once they are shown, by `gap INDEX`
  #mostRows = FIRST_ROWS;

  constructor(fields, diff, isOpen) {
    Object.assign(this, fields, { diff, isOpen });
  }

  view(remarks) {
    const fold = { onclick: () => this.#toggle(), "aria-expanded": String(this.isOpen) };
    const name = h(
      "samp",
      this.renamed_from && [h("span.muted", revealed(this.renamed_from), " → ")],
      revealed(this.path),
    );
    const notes = [
      this.status !== "modified" && badge(this.status),
      this.mode && badge(MODES[this.mode] ?? `mode ${this.mode}`, "warn"),
      this.generated && badge("generated"),
      this.binary ? badge("binary") : lineCounts(this),
    ];
    return h(
      "section.file",
      { key: this.path, "aria-label": this.path, "data-path": this.path },
      h("header", h("button.fold.stop", fold, name), h("div.marks", notes)),
      this.guarded && h("p.remarked", { "data-tone": "warn" }, `Look closely: ${this.guarded}`),
      this.isOpen && this.#content(remarks),
    );
  }

  /** `isWanted` is asked when its turn has come. Without the source, the diff is plain and no less true. */
  readSource(isWanted) {
    return this.diff.inTurn(async () => {
      if (this.source || !isWanted()) return;
      const query = { path: this.path, renamed_from: this.renamed_from };
      this.source = await this.diff.read("-/source", query).catch(() => ({}));
      update();
    });
  }

  async #toggle() {
    this.isOpen = !this.isOpen;
    update();
    if (!this.isOpen || this.patch !== null || this.binary) return;
    try {
      const [{ patch, cut }] = (await this.diff.read("-/diff", { path: this.path })).files;
      Object.assign(this, { patch: patch ?? "", cut });
    } catch (error) {
      this.isOpen = false;
      toast(error.message, "bad");
    }
    update();
  }

  #content(remarks) {
    const note = (text) => h("p.remarked", { "data-tone": "quiet" }, text);
    if (this.binary) return note("A binary file has no lines to show.");
    if (this.patch === null) return note("Reading…");
    this.#hunks ??= hunksOf(this.patch);
    if (!this.#hunks.length) return note("No line has changed.");
    const parts = this.#hunks.flatMap((hunk, index) =>
      [this.#gap(index), this.#blocksOf(index, () => hunk.rows)].flat(),
    );
    if (!this.cut) parts.push(...this.#gap(this.#hunks.length));
    let rows = 0;
    const shown = parts.filter((part) => (rows += part.rows?.length ?? 0) <= this.#mostRows);
    const showMore = () => {
      this.#mostRows += FIRST_ROWS;
      update();
    };
    return [
      shown.map((part) => (part instanceof Block ? part.view(remarks) : part)),
      shown.length < parts.length && h("button.gap.stop", { key: "more", onclick: showMore }, "Show more of this file"),
      this.cut &&
        h("p.remarked", { "data-tone": "warn" }, "The diff is too large, and ends here. Read the rest with git."),
    ];
  }

  #blocksOf(name, makeRows) {
    if (!this.#blocks.has(name)) {
      const rows = makeRows();
      const blocks = Array.from({ length: Math.ceil(rows.length / ROWS_IN_BLOCK) }, (_, index) => {
        return new Block(`${name} ${index}`, rows.slice(index * ROWS_IN_BLOCK, (index + 1) * ROWS_IN_BLOCK), this);
      });
      this.#blocks.set(name, blocks);
    }
    return this.#blocks.get(name);
  }

  /** The unchanged lines before a hunk, or after the last, or else the button that shows them. */
  #gap(index) {
    const key = `gap ${index}`;
    const hunk = this.#hunks[index];
    const from = this.#hunks[index - 1]?.next ?? { old: 1, new: 1 };
    const length = (hunk?.new ?? (this.source?.new?.length ?? 0) + 1) - from.new;
    if (this.#blocks.has(key) || length <= 0) return this.#blocks.get(key) ?? [];
    const onclick = async ({ currentTarget: button }) => {
      await this.readSource(() => true);
      if (!this.source?.new) return toast("This file is too large to show whole, or the change has moved on.", "warn");
      const lines = this.source.new.slice(from.new - 1, from.new - 1 + length);
      const text = (pieces) => pieces.map(([, piece]) => piece).join("");
      this.#blocksOf(key, () =>
        lines.map((line, n) => ({ kind: "same", text: text(line), old: from.old + n, new: from.new + n })),
      );
      const before = button.previousElementSibling;
      update();
      queueMicrotask(() => before.nextElementSibling.firstChild.focus({ preventScroll: true }));
    };
    const heading = hunk?.heading && h("samp", revealed(hunk.heading));
    return [h("button.gap.stop", { key, onclick }, `Show ${plural(length, "line")}`, heading)];
  }
}
