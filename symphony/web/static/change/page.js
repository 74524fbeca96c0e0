// The page on which a change is reviewed.

import { hasToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, shortHead } from "../core/format.js";
import { store } from "../core/store.js";
import { hasFailed, isReady, nextToReview, size } from "../fleet/review.js";
import {
  backLink,
  badge,
  changeAddress,
  empty,
  externalLink,
  issueAddress,
  issueTitle,
  sentence,
} from "../parts/parts.js";
import { CURSOR_KEYS } from "./cursor.js";
import { dialogOf } from "./dialogs.js";
import { costPanel, proofPanel, summaryPanel } from "./proof.js";
import { Review } from "./review.js";

const STAGE_TONES = { review: "live", checks: "warn", merged: "good" };

export function changePage(identifier) {
  const review = new Review(identifier);
  const go = (step) => () => {
    const next = nextToReview(store.status, review.live, step);
    location.assign(next ? changeAddress(next) : store.home);
  };
  const page = {
    identifier,
    read: () => hasToken() && review.read(),
    close: () => review.close(),
    keys: {
      ...CURSOR_KEYS,
      n: go(1),
      p: go(-1),
      m: () => review.ask("merge"),
      r: () => review.ask("rework"),
      s: () => review.compare(!review.isSinceReview),
      u: () => review.showNewest(),
      t: () => review.live && location.assign(issueAddress(review.live)),
      "?": () => review.ask("keys"),
    },
    view(status) {
      const back = backLink(status, review.live);
      if (!hasToken()) return [back, h("h1", identifier), empty("A change needs a token.")];
      if (page.refusal) return [back, h("h1", identifier), h("p.why", sentence(page.refusal.message))];
      if (!review.shown) return back;
      const { shown, live, evidence, diff } = review;
      const story = h("div.stack", summaryPanel(shown), evidence.view());
      const proof = h("div.stack", proofPanel(shown), costPanel(live));
      return [
        back,
        heading(live),
        toolbar(review, status, go),
        h("div.split", story, proof),
        diff?.view(),
        dialogOf(review),
      ];
    },
  };
  return page;
}

function heading(change) {
  const why = h(
    "p.why",
    badge(change.stage, STAGE_TONES[change.stage]),
    " ",
    sentence(change.reason, change.reason_time),
  );
  const links = [
    externalLink(change.pull_request_url, "Pull request"),
    externalLink(change.issue_url, "Issue"),
    h("a.action", { href: issueAddress(change) }, "Transcript"),
  ];
  return h("div.heading", h("div", issueTitle(change), why), h("div.tools", links));
}

function keyed(label, key, onclick, attributes) {
  const hint = h("kbd", { "aria-hidden": "true" }, key);
  return h("button", { key, onclick, "aria-keyshortcuts": key, ...attributes }, label, hint);
}

/** It stays in view over the whole diff. */
function toolbar(review, status, go) {
  const { shown, live, remarks } = review;
  const others = status.review.filter((row) => isReady(row) && row.issue_id !== live.issue_id).length;
  const view = (label, isSinceReview) => {
    const onclick = () => review.compare(isSinceReview);
    return h("button", { key: label, onclick, "aria-pressed": String(review.isSinceReview === isSinceReview) }, label);
  };
  const views = [view("Whole change", false), view("Since last review", true)];
  const about = [
    h("span.identifier", shown.issue_identifier),
    shown.head && [h("samp", { title: shown.head }, shortHead(shown.head)), size(shown)],
    review.wasReviewed && h("div.choice", { role: "group", "aria-label": "Compare" }, views),
  ];
  const rework = remarks.count ? `Send back (${count(remarks.count)})` : "Send back";
  const actions = [
    keyed(rework, "r", () => review.ask("rework"), { disabled: !review.may("rework") }),
    keyed(review.mergeVerb, "m", () => review.ask("merge"), {
      disabled: !review.may("merge"),
      "data-look": !hasFailed(shown) && "primary",
    }),
    keyed(others ? `Next (${count(others)})` : "Done", "n", go(1)),
    h("button.help", { "aria-label": "Keys", onclick: () => review.ask("keys") }, "?"),
  ];
  const news = h(
    "p",
    `The change has moved on${live.head ? ` to ${shortHead(live.head)}` : ""}. You are looking at what came before.`,
  );
  const outdated = h(
    "div.notice",
    { role: "alert", "data-tone": "warn" },
    news,
    keyed("Show it", "u", () => review.showNewest()),
  );
  return h("div.toolbar", h("div.about", about), h("div.tools", actions), review.isOutdated && outdated);
}
