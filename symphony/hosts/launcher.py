"""A cluster that shares this machine's filesystem. Files are handled here, and commands go through a launcher."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from typing import IO

from symphony.errors import HostUnreachable, WorkflowError
from symphony.hosts.base import TAG_VARIABLE
from symphony.hosts.local import LocalHost
from symphony.hosts.processes import start
from symphony.hosts.shell import bash, last_words, login_shell, relayed, taking_streams

_STARTED = "symphony-job-started"
# Runs the launcher, and copies its complaints to a report until the job says that it has started.
_WATCH = f"""
watch() {{
  while IFS= read -r line || [[ $line ]]; do
    printf '%s\\n' "$line" >&3
    [[ $line == *{_STARTED}* ]] && exec cat
    printf '%s\\n' "$line"
  done
}}
exec 3>&"$1" 4>&1
shift
"$@" 2>&1 >&4 3>&- 4>&- | watch >&2
exit "${{PIPESTATUS[0]}}"
"""


def launcher_words(launcher: str) -> list[str]:
    try:
        return [os.path.expanduser(os.path.expandvars(word)) for word in shlex.split(launcher.replace("\\\n", ""))]
    except ValueError as error:
        raise WorkflowError(f"worker.launcher is not a command: {error}. Correct its quotes.") from error


class LauncherHost(LocalHost):
    """A cluster that shares this machine's files, and starts commands through a launcher."""

    queues = True

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__()
        self._words = list(words)
        self._reports: dict[subprocess.Popen[bytes], IO[bytes]] = {}

    def confirm_connection(self, process: subprocess.Popen[bytes]) -> None:
        report = self._reports[process].fileno()
        said = os.pread(report, 2048, max(os.fstat(report).st_size - 2048, 0))
        if process.poll() is not None and _STARTED.encode() not in said:
            cause = last_words(said) or f"it exited with status {process.returncode}"
            raise HostUnreachable(f"The launcher started no job: {cause}. Check the cluster and worker.launcher.")

    def close(self) -> None:
        for report in self._reports.values():
            report.close()

    def _prefix(self, environment: dict[str, str]) -> list[str]:
        """The launcher's command for a job that gets this environment, which it may adjust."""
        return self._words

    def _start(self, text: str, cwd: str, environment: dict[str, str], interactive: bool) -> subprocess.Popen[bytes]:
        login = login_shell(environment[TAG_VARIABLE], '"$1"', keeps_path=True)
        job = bash(f"echo {_STARTED} >&2; {relayed(login, interactive)}", taking_streams(interactive) + text)
        report = tempfile.TemporaryFile()  # noqa: SIM115 - read after the process has exited
        number = report.fileno()
        command = bash(_WATCH, str(number), *self._prefix(environment), *job)
        process = start(command, cwd=cwd, env=environment, interactive=interactive, pass_fds=[number])
        self._reports[process] = report
        return process
