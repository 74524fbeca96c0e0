"""A repository and its forge in memory. A file's content is the set of edits that made it."""

import itertools
from dataclasses import dataclass, replace

from symphony.landing.facts import Position
from symphony.model.change import Check, CheckState, PullRequest, PullState, QueueRemoval, Remark, Review, Role


@dataclass(frozen=True)
class Commit:
    history: frozenset  # with itself
    files: dict
    merges_base_into: str | None = None


class Repository:
    """`clashes` are sets of edits that fail the tests together, until a commit has the edit "fix" and one of them."""

    def __init__(self):
        self.commits, self.branches, self.clashes, self.ids = {}, {}, [], itertools.count(1)
        self.pulls, self.checks, self.merges = {}, {}, []
        self.base = self._add((), {})

    def _add(self, parents, files, **fields):
        name = f"c{next(self.ids)}"
        history = frozenset({name}).union(*(self.commits[parent].history for parent in parents))
        self.commits[name] = Commit(history, files, **fields)
        return name

    def commit(self, parent, path, *edits):
        files = self.commits[parent].files
        return self._add([parent], files | {path: files.get(path, frozenset()) | set(edits)})

    def edits(self, commit):
        return frozenset().union(*self.commits[commit].files.values())

    def is_red(self, commit):
        edits = self.edits(commit)
        return any(clash <= edits and not any(f"fix {edit}" in edits for edit in clash) for clash in self.clashes)

    def conflicts(self, one, other):
        ours, theirs = self.commits[one].files, self.commits[other].files
        shared = sorted(ours.keys() & theirs.keys())
        return tuple(path for path in shared if not (ours[path] <= theirs[path] or theirs[path] <= ours[path]))

    def merge(self, one, other, squash=False, **fields):
        ours, theirs = self.commits[one].files, self.commits[other].files
        files = {path: ours.get(path, frozenset()) | theirs.get(path, frozenset()) for path in {*ours, *theirs}}
        return self._add([one] if squash else [one, other], files, **fields)

    def contains(self, commit, ancestor):
        return ancestor in self.commits[commit].history

    def has_landed(self, head):
        return self.edits(head) <= self.edits(self.base)

    def equivalents(self, head):
        """The head, and those from which it differs only by clean merges of the base."""
        earlier = self.commits[head].merges_base_into
        return [head, *(self.equivalents(earlier) if earlier else [])]

    def position(self, branch, head):
        tip = self.branches.get(branch)
        if tip and tip != head:
            return Position(head, self.base, tip, tip_only_merges_base=head in self.equivalents(tip))
        guarded = {"WORKFLOW.md": "the workflow"} if "WORKFLOW.md" in self.commits[head].files else {}
        is_behind, conflicts = not self.contains(head, self.base), self.conflicts(head, self.base)
        return Position(head, self.base, tip, self.has_landed(head), is_behind, conflicts, guarded)

    def push(self, branch, commit):
        self.branches[branch] = commit
        if (pull := self.pull_of(branch)) and pull.state is PullState.OPEN:
            self.edit(pull.number, head=commit)
            self.remove_from_queue(pull.number, "the branch was pushed to")

    def pull_of(self, branch, after=0):
        return next(
            (pull for pull in reversed(self.pulls.values()) if pull.branch == branch and pull.number > after), None
        )

    def open_pull(self, branch):
        number = len(self.pulls) + 1
        self.pulls[number] = PullRequest(
            number, f"https://forge/{number}", PullState.OPEN, branch, "main", self.branches[branch]
        )
        return self.pulls[number]

    def edit(self, number, **fields):
        self.pulls[number] = replace(self.pulls[number], **fields)

    def remove_from_queue(self, number, reason, commit=None):
        if self.pulls[number].queued:
            self.edit(number, queued=False, removal=QueueRemoval(f"r{next(self.ids)}", reason, commit))

    def land(self, number):
        head = self.pulls[number].head
        self.base = self.merge(self.base, head, squash=True)
        self.edit(number, state=PullState.MERGED, merge_commit=self.base, queued=False)
        self.merges.append(head)

    def report(self, commit, state, name="ci", can_rerun=False):
        check = Check(f"k{next(self.ids)}", name, CheckState(state), f"{name} says {state}", can_rerun=can_rerun)
        self.checks[commit] = (*(other for other in self.checks.get(commit, ()) if other.name != name), check)

    def remark(self, number, text, role=Role.MEMBER, **fields):
        remark = Remark(f"m{next(self.ids)}", role.value, role, text, "", **fields)
        self.edit(number, remarks=(*self.pulls[number].remarks, remark))

    def review(self, number, verdict, role=Role.MEMBER, author="ann"):
        pull = self.pulls[number]
        review = Review(f"v{next(self.ids)}", author, role, verdict, pull.head)
        self.edit(number, reviews=(*(other for other in pull.reviews if other.author != author), review))
