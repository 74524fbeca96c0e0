"""Lands issues with blockers, conflicts, flaky checks and reviews on a real Gitea, while the daemon is killed."""

import argparse
import random
import subprocess
import time
from collections import Counter

from symphony.journal.reader import JournalReader
from symphony.model.entries.base import IssueEntry
from symphony.model.entries.landing import SentBack
from symphony.status.detail import find_folder
from tests.support import gitea
from tests.support.changes import configure, submits, threads, told
from tests.support.measure import fresh_stage

PATIENCE_S = 600  # with no issue landing


class Soak:
    """Plays CI and the reviewer."""

    def __init__(self, stage, options):
        self.stage, self.options, self.random = stage, options, random.Random(options.seed)
        self.repository, self.counts = gitea.server().new_repository(), Counter()
        self.blockers, self.results, self.approved, self.reviewed = {}, {}, set(), set()
        submits(stage)
        for number in range(1, options.issues + 1):
            assert self.repository.add_issue(f"Change {number}") == number
            if number > 1 and self.random.random() < 0.25:
                self.blockers[number] = self.random.randrange(1, number)
                self.repository.block(number, self.blockers[number])
            if self.random.random() < 0.16:
                submits(stage, f"GT-{number}", first=f"echo GT-{number} >>shared")
        server = self.repository.server
        stage.env["GITEA_TOKEN"] = server.tokens["bot"]
        configure(
            stage,
            {"url": self.repository.clone_url, "merge": "approved", "checks": ["ci"]},
            tracker={"kind": "gitea", "provider": {"api_url": server.api_url, "repo": self.repository.project}},
            agent={"max_concurrent_agents": options.slots, "max_runs": 30},
            polling={"interval_ms": 2000},
        )

    def git(self, *words):
        """Reads Gitea's own copy, which costs it nothing."""
        bare = self.repository.server.folder / f"data/gitea-repositories/{self.repository.project}.git"
        return subprocess.check_output(["git", "-C", bare, *words], text=True)

    def serve(self):
        """Gives each new head a result, and then a verdict. A head that only has the base merged in needs none."""
        for line in self.git("for-each-ref", "--format=%(refname) %(objectname) %(subject)", "refs/pull").splitlines():
            ref, head, subject = line.split(" ", 2)
            number = int(ref.split("/")[2])
            if head not in self.results and self.is_stored(number):
                self.results[head] = "failure" if self.random.random() < 0.1 else "success"
                self.counts[f"checks with {self.results[head]}"] += 1
                self.repository.api("POST", f"statuses/{head}", {"context": "ci", "state": self.results[head]})
                if subject != "Merge main":
                    self.review(number, head)

    def is_stored(self, number):
        """Gitea writes a pull request's ref before it has committed the pull request."""
        server = self.repository.server
        return server.http.get(f"{server.api_url}/repos/{self.repository.project}/pulls/{number}").ok

    def review(self, number, head):
        rejects = number not in self.reviewed and self.random.random() < 0.2
        self.reviewed.add(number)
        self.counts["requests for changes" if rejects else "approvals"] += 1
        verdict = {"event": "REQUEST_CHANGES", "body": f"Remark {head}"} if rejects else {"event": "APPROVED"}
        self.repository.api("POST", f"pulls/{number}/reviews", verdict | {"commit_id": head})
        if not rejects:
            self.approved.add(head)

    def run(self):
        stage, began, done = self.stage, time.monotonic(), 0
        kill_at, progress_at = began + self.random.expovariate(1 / self.options.life_s), began
        stage.start()
        while done < self.options.issues:
            assert stage.daemon.poll() is None, stage.output()[-3000:]
            assert time.monotonic() < progress_at + PATIENCE_S, stage.ctl("status").stdout + stage.output()[-3000:]
            if time.monotonic() > kill_at:
                stage.kill_daemon()
                stage.start()
                self.counts["daemon kills"] += 1
                kill_at = time.monotonic() + self.random.expovariate(1 / self.options.life_s)
            self.serve()
            if done < (now_done := sum(len(stage.state.issue_keys(shelf)) for shelf in ("trashed", "ended"))):
                done, progress_at = now_done, time.monotonic()
                print(f"{done} landed after {progress_at - began:.0f} s", flush=True)
            time.sleep(0.3)
        print(f"{done} issues in {time.monotonic() - began:.0f} s, with", dict(self.counts))

    def audit(self):
        stage, names = self.stage, [f"GT-{number}" for number in range(1, self.options.issues + 1)]
        pages = range(1, len(names) // 50 + 2)
        pulls = [pull for page in pages for pull in self.repository.api("GET", f"pulls?state=all&limit=50&page={page}")]
        assert sorted(pull["head"]["label"] for pull in pulls) == sorted(f"symphony/{name}" for name in names)
        assert not (unmerged := [pull["number"] for pull in pulls if not pull["merged"]]), unmerged
        assert len((log := self.git("log", "--format=%s", "main")).splitlines()) == len(names) + 1, log
        for pull in pulls:
            head, merge = self.git("rev-parse", f"refs/pull/{pull['number']}/head").strip(), pull["merge_commit_sha"]
            assert self.results[head] == "success" and not self.git("diff", head, merge), "what landed was not tested"
            own = self.git("rev-list", "-1", "--first-parent", "--invert-grep", "--grep=^Merge main$", head).strip()
            assert own in self.approved
        assert self.git("branch", "--format=%(refname:short)").split() == ["main"]
        assert not self.repository.api("GET", "issues?state=open")
        for number, blocker in self.blockers.items():
            assert f"GT-{blocker}" in self.git("show", f"main:GT-{number}").split()
        wakes = Counter()
        for number, name in enumerate(names, 1):
            journal = JournalReader(find_folder(stage.state, name).journal, IssueEntry).read()
            sent_back = [entry for entry in journal if isinstance(entry, SentBack)]
            facts = [fact for entry in sent_back for fact in entry.facts]
            wakes.update(fact.partition(":")[0] for fact in set(facts))
            assert all(sum(fact in entry.facts for entry in sent_back) == 1 for fact in facts)
            assert len(threads(stage, name)) == 1 and len(told(stage, name)) <= 1 + len(sent_back)
            assert len(self.repository.api("GET", f"issues/{number}/comments")) == 1
        assert "Traceback" not in stage.output()
        print(f"one pull request and one merge each; {len(self.blockers)} had a blocker; woken by", dict(wakes))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--issues", type=int, default=50)
    parser.add_argument("--slots", type=int, default=4)
    parser.add_argument("--life-s", type=float, default=15, help="the daemon's mean time between kills")
    parser.add_argument("--seed", type=int, default=1)
    with fresh_stage() as stage:
        soak = Soak(stage, parser.parse_args())
        soak.run()
        soak.audit()


if __name__ == "__main__":
    main()
