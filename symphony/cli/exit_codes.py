"""What symphonyctl's exit status tells a script. Click gives 2 for a wrong command line."""

from symphony.errors import UnknownIssue

OK, FAILED, NO_DAEMON, NO_SUCH_ISSUE, INTERRUPTED = 0, 1, 3, 4, 130


def of(error: Exception) -> int:
    if isinstance(error, UnknownIssue):
        return NO_SUCH_ISSUE
    return NO_DAEMON if getattr(error, "code", None) == "daemon_not_running" else FAILED
