"""What can go wrong with a repository. Each message names the cause and the fix, and holds no token."""

from symphony.errors import RepositoryUnavailable, WorkspaceError


class GitError(WorkspaceError):
    """A git command has failed."""

    code = "git_failed"


class GitUnusable(GitError, RepositoryUnavailable):
    """Git or git-lfs is missing or too old. No issue is at fault."""

    code = "git_unusable"


class RemoteUnreachable(GitError, RepositoryUnavailable):
    """The remote does not answer. It may pass by itself. A push that fails so may still have arrived."""

    code = "remote_unreachable"


class AccessRefused(GitError, RepositoryUnavailable):
    """The remote does not know the repository, or does not take the token or key."""

    code = "remote_refused"


class BaseMissing(GitError, RepositoryUnavailable):
    """The base branch does not exist, or cannot be named so."""

    code = "base_missing"


class PushRefused(GitError):
    """A hook or a rule of the remote turned the push down."""

    code = "push_refused"


class BranchProtected(PushRefused):
    """A rule of the remote's refuses a push to the branch."""

    code = "branch_protected"


class BranchMoved(GitError):
    """The branch or the base is not where it was expected. The mirror has been fetched since."""

    code = "branch_moved"


class ForeignBranch(GitError):
    """Somebody else made a branch with the issue's name."""

    code = "foreign_branch"


class CheckoutBusy(GitError):
    """Landing would touch uncommitted work in the user's checkout. Nothing was changed; try again later."""

    code = "checkout_busy"


class BadCommits(GitError):
    """What a workspace handed in cannot be taken. The message is meant for its agent."""

    code = "bad_commits"
