// A change's files at one head, against its base or against the head that was last reviewed.

import { Refusal, read } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, shortHead } from "../core/format.js";
import { update } from "../core/store.js";
import { empty, limited, sentence } from "../parts/parts.js";
import { FileDiff } from "./file.js";
import { fileList } from "./list.js";

const OPEN_LINES = 12_000; // files past these start folded
const FIRST_FILES = 500;

export class Diff {
  files = null;
  #list = fileList();
  #error = null;
  #isLoading = false;
  #isClosed = false;
  #sources = Promise.resolve();

  constructor({ issue, head, since, isMerged }, remarks) {
    Object.assign(this, { issue, head, since, isMerged, remarks });
  }

  /** Called at each poll, so that a read that got no answer is tried again. */
  async load() {
    if (this.files || this.#isLoading || this.#error instanceof Refusal) return;
    this.#isLoading = true;
    try {
      const { files, insertions, deletions } = await this.read("-/diff");
      let room = OPEN_LINES;
      this.size = { insertions, deletions };
      this.files = files.map((file) => {
        const lines = file.insertions + file.deletions;
        const isOpen = file.patch !== null && (file.guarded || (file.status !== "deleted" && lines <= room));
        if (isOpen) room -= lines;
        return new FileDiff(file, this, Boolean(isOpen));
      });
    } catch (error) {
      this.#error = error;
    }
    this.#isLoading = false;
    update();
  }

  close() {
    this.#isClosed = true;
  }

  read(route, query) {
    return read(route, { issue: this.issue, head: this.head, since: this.since && "review", ...query });
  }

  /** Highlighting costs the daemon's machine a process, so files take turns, and one that has left the screen is skipped. */
  inTurn(action) {
    this.#sources = this.#sources.then(() => this.#isClosed || action());
    return this.#sources;
  }

  view() {
    if (!this.files) return h("div.panel", empty(this.#error ? sentence(this.#error.message) : "Reading the diff…"));
    const since = this.since && ` since ${shortHead(this.since)}`;
    const none = this.isMerged ? "The base has all of it." : ["No file has changed", since, "."];
    if (!this.files.length) return h("div.panel", empty(none));
    const [files, more] = limited(`files ${this.issue}`, this.files, FIRST_FILES);
    const remarks = Map.groupBy(
      this.remarks.draft.lines.filter(({ head }) => head === this.head),
      ({ path }) => path,
    );
    const title = [plural(this.files.length, "file"), since];
    return h(
      "section.diff",
      { key: `${this.head} ${this.since}`, "aria-label": "Diff" },
      this.#list(title, this.size, files, remarks),
      h(
        "div.stack",
        files.map((file) => file.view(remarks.get(file.path) ?? [])),
        more && h("div.panel", more),
      ),
    );
  }
}
