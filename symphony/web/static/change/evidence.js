// The files that an agent showed for its work. They come with the token, and none is ever opened as a page.

import { readFile } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { update } from "../core/store.js";
import { revealed } from "../parts/code.js";
import { toast } from "../parts/controls.js";
import { panel } from "../parts/parts.js";

const SHOWN_TEXT_BYTES = 100_000;
// A blob's address has this page's origin and can be opened in a tab, so no blob has a type that could run.
const INERT_TYPE = /^(image\/(png|jpeg|gif|webp)|video\/(mp4|webm))$/;

export class Evidence {
  #addresses = [];
  #isClosed = false;

  constructor(issue, files) {
    this.issue = issue;
    this.files = files.map((file) => ({ ...file }));
    this.#loadAll();
  }

  close() {
    this.#isClosed = true;
    this.#addresses.forEach(URL.revokeObjectURL);
  }

  view() {
    const figures = this.files.map((file) => {
      const save = h("button", { "data-look": "small", onclick: () => this.#save(file) }, "Save");
      const caption = h("figcaption", h("samp", revealed(file.name)), h("span.muted", bytes(file.size)), save);
      return h(
        "figure",
        { key: file.name, "data-kind": file.kind, "data-large": file.isLarge },
        content(file),
        caption,
      );
    });
    return figures.length > 0 && panel("Evidence", { total: figures.length }, h("div.evidence", figures));
  }

  /** One at a time, and videos last, so that the polls and the diff do not wait behind them. */
  async #loadAll() {
    for (const file of ["image", "text", "video"].flatMap((kind) => this.files.filter((each) => each.kind === kind))) {
      try {
        const blob = await this.#read(file);
        if (this.#isClosed) return;
        if (file.kind === "text") file.text = await blob.slice(0, SHOWN_TEXT_BYTES).text();
        else file.address = this.#addressOf(blob);
      } catch (error) {
        file.error = error.message;
      }
      update();
    }
  }

  #read({ name }) {
    return readFile("-/evidence", { issue: this.issue, name });
  }

  #addressOf(blob) {
    const type = INERT_TYPE.test(blob.type) ? blob.type : "application/octet-stream";
    this.#addresses.push(URL.createObjectURL(new Blob([blob], { type })));
    return this.#addresses.at(-1);
  }

  async #save(file) {
    try {
      const href = file.address ?? this.#addressOf(await this.#read(file));
      Object.assign(document.createElement("a"), { href, download: file.name.split("/").at(-1) }).click();
    } catch (error) {
      toast(error.message, "bad");
    }
  }
}

function content(file) {
  const { kind, name, address: src, text, error } = file;
  const change = (changes) => () => {
    Object.assign(file, changes);
    update();
  };
  if (error) return h("p.muted", error);
  if (kind === "file") return null;
  if (src === undefined && text === undefined) return h("p.muted", "Loading…");
  if (kind === "text") {
    const rest = file.size > SHOWN_TEXT_BYTES && h("p.muted", `These are its first ${bytes(SHOWN_TEXT_BYTES)}.`);
    return [h("pre.wanted.asked", { tabindex: 0 }, text), rest];
  }
  const onerror = change({ error: `This browser cannot show the ${kind}.` });
  if (kind === "video") return h("video", { src, controls: true, "aria-label": name, onerror });
  const zoom = { onclick: change({ isLarge: !file.isLarge }), "aria-pressed": String(Boolean(file.isLarge)) };
  return h("button.picture", zoom, h("img", { src, alt: name, onerror }));
}
