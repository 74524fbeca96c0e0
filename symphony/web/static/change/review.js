// One person's review of one change. What is on the screen stays there, and commands name its head.

import { read } from "../core/api.js";
import { update } from "../core/store.js";
import { send } from "../parts/controls.js";
import { Diff } from "./diff.js";
import { Evidence } from "./evidence.js";
import { Remarks } from "./remarks.js";

const versionOf = (change) => change.head ?? change.since; // a report has no commit

export class Review {
  live = null; // as the daemon has it now
  shown = null; // the same, unless the change has moved on under the reader
  diff = null;
  evidence = null;
  dialog = null; // "merge", "rework" or "keys"
  dialogsOpened = 0; // tells a dialog from the last of its name, whose close event can come late
  isSinceReview = false;
  #judged = null; // the version on which this page has sent a verdict

  constructor(issue) {
    this.issue = issue;
    this.remarks = new Remarks(issue);
  }

  async read() {
    this.live = await read("-/change", { issue: this.issue });
    if (!this.isOutdated || !this.#isBeingJudged) this.showNewest();
  }

  close() {
    this.evidence?.close();
    this.diff?.close();
  }

  get isOutdated() {
    return Boolean(this.shown) && versionOf(this.shown) !== versionOf(this.live);
  }

  /** Once it is approved or sent back, a new head is what the reader waits for. */
  get #isBeingJudged() {
    const { stage, approved, can_merge: canMerge } = this.shown;
    const awaitsVerdict = ["review", "checks"].includes(stage) && (!approved || canMerge);
    const isOpen = awaitsVerdict && this.#judged !== versionOf(this.shown);
    return this.live.stage !== "merged" && (isOpen || this.dialog || this.remarks.draft.lines.length > 0);
  }

  get wasReviewed() {
    const { head, reviewed_head: reviewed } = this.shown;
    return Boolean(head && reviewed && reviewed !== head);
  }

  get mergeVerb() {
    return this.shown.head ? "Merge" : "Accept";
  }

  showNewest() {
    const before = this.shown;
    if (!this.live) return;
    this.shown = this.live;
    if (before?.since !== this.shown.since || !this.evidence) {
      this.evidence?.close();
      this.evidence = new Evidence(this.issue, this.shown.evidence);
    }
    this.compare(this.isSinceReview);
  }

  compare(isSinceReview) {
    if (!this.shown) return;
    const { head, reviewed_head: reviewed } = this.shown;
    this.isSinceReview = isSinceReview && this.wasReviewed;
    const since = this.isSinceReview ? reviewed : null;
    if (this.diff?.head !== head || this.diff.since !== since) {
      this.diff?.close();
      this.diff =
        head && new Diff({ issue: this.issue, head, since, isMerged: this.shown.stage === "merged" }, this.remarks);
    }
    this.diff?.load();
    update();
  }

  may(command) {
    const isUnseen = command === "merge" && this.diff && !this.diff.files;
    return Boolean(this.shown) && !this.isOutdated && !isUnseen && this.live[`can_${command}`];
  }

  ask(dialog) {
    if (dialog === "keys" || this.may(dialog)) {
      this.dialog = dialog;
      this.dialogsOpened += 1;
    }
    update();
  }

  merge() {
    return this.#send("merge", {});
  }

  async rework() {
    const sent = this.remarks.draft;
    if (await this.#send("rework", this.remarks.asFields(this.shown.head))) this.remarks.forget(sent);
  }

  async #send(command, fields) {
    const { issue, shown } = this;
    const isTaken = await send(command, { issue, head: shown.head ?? "", ...fields }, `review ${issue}`);
    if (isTaken) this.#judged = versionOf(shown);
    return isTaken;
  }
}
