"""Random pushes, checks, reviews, restarts and a moving base. Once they stop, every change must land, once."""

import random
from collections import Counter

from symphony.landing import reducer
from symphony.model.change import CheckState, PullState, Role, Verdict
from symphony.model.entries.landing import Landed, SentBack
from symphony.model.entries.submissions import Approved, Reworked
from symphony.model.enums import Outcome
from tests.landing.world import World

NEVER_TOLD = "from a stranger", "taken out", "the branch was pushed to"
ISSUES, DISTURBANCES = 6, 250


class Simulation(World):
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        forge = pick.choice([None, "plain", "queue"])
        verify = "test" if not forge or pick.random() < 0.3 else None
        merge = pick.choice(["manual", "approved", "auto"])
        super().__init__(forge, max_runs=0, merge=merge, verify=verify, checks=("ci",) if forge else None)
        self.commands, self.remarks, self.is_calm, self.edits = set(), [], False, 0
        keys = [f"I{number}" for number in range(ISSUES)]
        for place, key in enumerate(keys):
            self.add(key, pick.choice(keys[:place]) if place and pick.random() < 0.3 else None)
        self.git.clashes = [frozenset(pick.sample(keys, pick.choice([1, 2, 2]))) for _ in range(2)]

    def before_merge(self, key, head):
        git, mode = self.git, self.policy.merge
        heads, pull = git.equivalents(head), git.pull_of(f"symphony/{key}")
        approvals = [review.head for review in pull.verdicts(Verdict.APPROVED)] if pull else []
        has_leave = self.commands.intersection(heads) or (mode == "approved" and set(approvals) & set(heads))
        assert mode == "auto" or has_leave, f"{key} merges with nobody's leave"
        if pull:
            assert {check.name: check.state for check in git.checks[head]}["ci"] is CheckState.PASSED
            assert all(check.state is CheckState.PASSED for check in git.checks[head])
            assert not pull.verdicts(Verdict.CHANGES_REQUESTED)
            assert self.forge == "queue" or git.contains(head, git.base), f"{key} was not tested with the base"

    def _name(self, kind):
        self.edits += 1
        return f"{kind}-{self.edits}."

    def work(self):
        if not self.running:
            return
        key = self.random.choice(sorted(self.running))
        record = self.state.records[key]
        if record.run.stop:
            return self.end_run(key, outcome=Outcome.STOPPED)
        if key not in self.heads and self.blockers[key]:
            assert self.blockers[key] in self.git.edits(self.git.base), f"{key} starts without its blocker's code"
        told = " ".join(record.notes.values())
        edits = [key, self._name("edit"), *([f"fix {key}"] if "fail" in told or "gave it back" in told else [])]
        ends_issue = not self.is_calm and self.random.random() < 0.1
        if ends_issue:
            self.move(key, "Done")
            self.poll_tracker()
            self.decide()
        self.submit(key, *edits, path=self.random.choice([key, key, "shared"]), ended_issue=ends_issue)

    def run_ci(self):
        git = self.git
        commits = [git.base, *(pull.head for pull in git.pulls.values() if pull.state is PullState.OPEN)]
        for commit in commits if self.is_calm else [self.random.choice(commits)]:
            states = [check.state for check in git.checks.get(commit, ())]
            if not states:
                git.report(commit, "pending")
            elif CheckState.PENDING in states:
                is_flaky = not self.is_calm and commit != git.base and self.random.random() < 0.2
                git.report(commit, "failed" if git.is_red(commit) or is_flaky else "passed", can_rerun=self.edits % 2)

    def _in_review(self):
        records = self.state.records
        return sorted(key for key, record in records.items() if record.change and record.change.is_in_review)

    def approve(self):
        keys = self._in_review()
        for key in keys if self.is_calm else self.random.sample(keys, min(len(keys), 1)):
            change = self.change(key)
            pull = self.git.pulls.get(change.pull_request)
            if (
                pull
                and pull.state is PullState.OPEN
                and not any(each.head == pull.head for each in pull.verdicts(Verdict.APPROVED))
            ):
                self.git.review(pull.number, Verdict.APPROVED)
            if not change.is_approved and (self.policy.merge == "manual" or not pull):
                self.commands.add(change.head)
                self.write(key, Approved(change.head))

    def interfere(self):
        git, pick = self.git, self.random
        if not (keys := self._in_review()):
            return
        key, text = pick.choice(keys), self._name("remark")
        branch, pull = f"symphony/{key}", git.pulls.get(self.change(key).pull_request)
        match pick.choice(
            ["rework", "comment", "move", "push", *(["remark", "reject", "stranger", "bot"] if pull else [])]
        ):
            case "rework":
                self.write(key, Reworked(text))
            case "comment":
                self.comment(key, text)
            case "move" if self.issues[key].state == "Review":
                self.move(key, "Todo")
            case "push" if not git.has_landed(git.branches[branch]):
                git.push(branch, git.commit(git.branches[branch], self._name("by hand"), self._name("edit")))
            case "remark" | "bot" as who:
                git.remark(pull.number, text, Role.MEMBER if who == "remark" else Role.REVIEWER)
            case "reject":
                git.review(pull.number, Verdict.CHANGES_REQUESTED)
            case "stranger":
                git.remark(pull.number, "from a stranger", Role.STRANGER)
                git.review(pull.number, Verdict.APPROVED, Role.STRANGER, "eve")
        self.remarks.append((key, text))

    def move_base(self):
        self.git.base = self.git.commit(self.git.base, self.random.choice(["shared", "other"]), self._name("edit"))

    def finish_a_step(self):
        if self.attempts.under_way:
            self.finish(self.random.choice(list(self.attempts.under_way.values())))

    def crash(self):
        """Some of the steps under way have had their effect, and none is recorded."""
        for step in self.attempts.under_way.values():
            if self.random.random() < 0.5:
                self.perform(step)
        self.restart()

    def observe(self):
        self.random.choice([self.poll_tracker, self.look, self.poll_forge if self.forge else self.look])()

    def run(self):
        weights = {self.work: 6, self.run_ci: 10, self.approve: 4, self.interfere: 2, self.move_base: 1}
        weights |= {self.finish_a_step: 16, self.crash: 1, self.observe: 20, self.run_forge_queue: 2}
        for _ in range(DISTURBANCES):
            self.wait(self.random.choice([0.01, 0.5, 5]))
            self.random.choices(list(weights), list(weights.values()))[0]()
            self.decide()
            assert not self.git.is_red(self.git.base), "the base is red"
        self.is_calm = True
        for _ in range(30 * ISSUES):
            self.wait(5)
            for action in (self.settle, self.work, self.run_ci, self.approve, self.run_forge_queue):
                action()
            assert not self.git.is_red(self.git.base), "the base is red"
            if self.archived == self.issues.keys():
                return self.audit()
        raise AssertionError(
            {key: record.change and record.change.reason for key, record in self.state.records.items()}
        )

    def audit(self):
        git = self.git
        assert self.issues.keys() <= git.edits(git.base) and {issue.state for issue in self.issues.values()} == {"Done"}
        assert not self.attention() and len(git.merges) == len(set(git.merges))
        for key, journal in self.journals.items():
            facts = Counter(fact for entry in journal if isinstance(entry, SentBack) for fact in entry.facts)
            assert set(facts.values()) <= {1}, f"a fact woke {key} twice: {facts}"
            assert len(self.threads[key]) == 1 and not any(words in " ".join(self.told[key]) for words in NEVER_TOLD)
            assert sum(isinstance(entry, Landed) for entry in journal) == 1
        assert all(" ".join(self.told[key]).count(text) <= 1 for key, text in self.remarks)
        # A second pull request is right only where the first was merged while its agent was at work.
        assert all(pull.state is PullState.MERGED for pull in git.pulls.values())


class Rechecked(Simulation):
    """After each decision, one that examines every change must find nothing more."""

    def wait(self, seconds):
        super().wait(seconds)
        self.examine_all_at = 0
        super().decide()

    def decide(self):
        super().decide()
        super().decide()  # which sees the steps of the first under way
        if self.state.board.polled:
            plan = reducer.decide(self._cases(), self.facts, self.attempts, self.now.wall)
            assert (plan.entries, plan.steps, plan.interests) == ({}, {}, self.facts.interests)
