"""What a forge says about a change. Each `id` is unique in its repository and the same after a restart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from symphony.model.enums import StrEnum


class Role(StrEnum):
    """How much an author's word counts."""

    MEMBER = "member"  # may push to the repository
    REVIEWER = "reviewer"  # named in `repository.reviewers`: is heard, and neither approves nor blocks
    LISTED_MEMBER = "listed_member"  # both. It blocks, but may be a review bot, and so approves nothing
    STRANGER = "stranger"
    SYMPHONY = "symphony"  # or its agent. Known by the text's signature, since the account may be a person's


def account(login: str) -> str:
    """A login as it is compared. GitHub's `[bot]` stays, since anyone may register the name without it."""
    return login.strip().removeprefix("@").lower()


class CheckState(StrEnum):
    """How far a check has come."""

    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"  # also cancelled, or timed out


@dataclass(frozen=True)
class Check:
    """The newest run of one check on one commit. Two checks may share a name."""

    id: str  # another run has another id; one run may keep its id from pending to failed
    name: str
    state: CheckState
    description: str = ""
    url: str | None = None
    can_rerun: bool = False

    def is_named(self, pattern: str) -> bool:
        """Gitea's branch protection names checks by patterns, such as `ci/*` or `{lint,test}`."""
        if self.name == pattern or fnmatchcase(self.name, pattern):
            return True
        group = re.search(r"\{([^{}]*)\}", pattern)
        return group is not None and any(
            self.is_named(pattern[: group.start()] + choice + pattern[group.end() :]) for choice in group[1].split(",")
        )


class Rerun(StrEnum):
    """The answer when a failed check is to run again."""

    STARTED = "started"  # it may show as failed under its old id for a moment more
    LATER = "later"  # other jobs of its workflow still run: ask again at the next poll
    IMPOSSIBLE = "impossible"


class Verdict(StrEnum):
    """What a review comes to."""

    APPROVED = "approved"
    CHANGES_REQUESTED = "changes_requested"


@dataclass(frozen=True)
class Review:
    """One person's verdict, which they have not replaced and nobody has dismissed. Its words are remarks."""

    id: str  # also that of the remark with its text
    author: str
    role: Role
    verdict: Verdict
    head: str | None  # the commit that it was given on, if the forge can tell


@dataclass(frozen=True)
class Remark:
    """A comment on a pull request or on one of its lines, or the text of a review. An edit keeps the id."""

    id: str
    author: str
    role: Role
    text: str
    created_at: str  # in the form that `Issue` uses
    path: str | None = None
    line: int | None = None
    asks_nothing: bool = False  # it came with an approval, or with a review that is dismissed

    @property
    def wakes_agent(self) -> bool:
        return self.role in (Role.MEMBER, Role.REVIEWER, Role.LISTED_MEMBER) and not self.asks_nothing


@dataclass(frozen=True)
class QueueRemoval:
    """The forge's merge queue gave a change back without merging it."""

    id: str
    reason: str
    commit: str | None = None  # the queue's own commit, whose checks say what failed


class PullState(StrEnum):
    """Whether a pull request is open, and if not, how it ended."""

    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@dataclass(frozen=True)
class PullRequest:
    """Says nothing of conflicts, which forges compute late. Git finds them in the mirror."""

    number: int
    url: str
    state: PullState
    branch: str
    base: str
    head: str  # may lag a push by some seconds
    draft: bool = False
    merge_commit: str | None = None  # the base's commit after the merge
    queued: bool = False
    removal: QueueRemoval | None = None  # the latest, unless it is queued again
    reviews: tuple[Review, ...] = ()  # at most one for each author
    remarks: tuple[Remark, ...] = ()  # oldest first

    def verdicts(self, verdict: Verdict) -> tuple[Review, ...]:
        """Those that count."""
        roles = (Role.MEMBER,) if verdict is Verdict.APPROVED else (Role.MEMBER, Role.LISTED_MEMBER)
        return tuple(review for review in self.reviews if review.role in roles and review.verdict is verdict)


@dataclass(frozen=True)
class Protection:
    """What a base branch demands."""

    checks: tuple[str, ...] | None = ()  # for `Check.is_named`; None if the token may not read them
    has_queue: bool = False


class Method(StrEnum):
    """How a change's commits go onto the base."""

    SQUASH = "squash"
    MERGE = "merge"
    REBASE = "rebase"


@dataclass(frozen=True)
class Merged:
    """The pull request is merged, by this call or before it."""

    head: str  # not the one that was named, if a person merged another
    commit: str


@dataclass(frozen=True)
class Queued:
    """The forge's queue has the change. The pull request will show a merge or a removal."""


class Obstacle(StrEnum):
    """Why a forge did not merge. Each comment says what to do."""

    NOT_READY = "not_ready"  # the forge is still computing: ask again at the next poll
    HEAD_MOVED = "head_moved"  # read the pull request, and gather evidence for its new head
    BEHIND = "behind"  # merge the base into the branch, push, and wait for the checks
    CONFLICT = "conflict"  # the agent resolves it, once git in the mirror confirms it
    PROTECTED = "protected"  # a rule, a setting or the token's rights: needs a person; ask again now and then
    CLOSED = "closed"  # needs a person


@dataclass(frozen=True)
class MergeRefused:
    """The forge did not merge the change."""

    obstacle: Obstacle
    message: str  # for a person: the cause and the fix


MergeResult = Merged | Queued | MergeRefused
