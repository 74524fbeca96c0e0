"""A launcher that is Slurm's `srun`. Jobs are named after their tag, so any later process can find and cancel them."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Sequence

from symphony.errors import HostUnreachable
from symphony.hosts.base import GRACE_S, PATIENCE_S, TAG_VARIABLE
from symphony.hosts.launcher import LauncherHost
from symphony.hosts.shell import last_words

JOB_PREFIX = "symphony-"
_KILL_WAIT_S = 30  # Slurm's default time between SIGTERM and SIGKILL
_ANSWER_S = 60
_REACHES_THE_CLUSTER = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


def uses_srun(words: Sequence[str]) -> bool:
    return "srun" in map(os.path.basename, words)


class SlurmHost(LauncherHost):
    """A cluster on which commands run as Slurm jobs."""

    def __init__(self, words: Sequence[str]) -> None:
        after = [os.path.basename(word) for word in words].index("srun") + 1
        super().__init__(words[:after])
        self._options, _ = _take_option(words[after:], "-J", "--job-name")
        _, clusters = _take_option(self._options, "-M", "--clusters?")
        self._clusters = [f"--clusters={clusters}"] if clusters else []

    def _end(self, tag: str) -> None:
        if any(process.poll() is None for process in self._reports):
            # scancel asks the job to end, whereas a signal to srun kills it outright.
            with contextlib.suppress(HostUnreachable):
                self._cancel(tag, GRACE_S)
        # The queue is proof only once no srun is left that could still submit.
        super()._end(tag)
        if jobs := self._cancel(tag, _KILL_WAIT_S + PATIENCE_S):
            raise HostUnreachable(
                f"Slurm job {', '.join(jobs)} was cancelled and is still listed. "
                "Work goes on once squeue no longer shows it; its node may need attention."
            )

    def _prefix(self, environment: dict[str, str]) -> list[str]:
        if "SLURM_JOB_ID" in environment:
            # The daemon itself runs in a job. srun would start a step of that, which the queue does not list.
            for name in [name for name in environment if name.startswith("SLURM_")]:
                if not name.startswith(_REACHES_THE_CLUSTER):
                    del environment[name]
        # Left to itself, srun starts a copy of the command for each node, or even each hardware thread.
        return [*self._words, f"--job-name={JOB_PREFIX}{environment[TAG_VARIABLE]}", "--ntasks=1", *self._options]

    def _cancel(self, tag: str, wait_s: float) -> list[str]:
        """Returns the jobs that are still there after the wait."""
        deadline = time.monotonic() + wait_s
        cancelled: set[str] = set()
        pause_s = 0.05
        while (jobs := self._jobs(tag)) and time.monotonic() < deadline:
            if fresh := set(jobs) - cancelled:
                with contextlib.suppress(HostUnreachable):  # it also fails for a job that has just ended
                    self._run("scancel", *fresh)
                    cancelled |= fresh
            time.sleep(pause_s)
            pause_s = min(pause_s * 1.5, 2)
        return jobs

    def _jobs(self, tag: str) -> list[str]:
        """Those that wait, run or are being cleaned up."""
        listing = self._run("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%i %j")
        return re.findall(rf"^(\d\S*) {re.escape(JOB_PREFIX + tag)}", listing, re.M)

    def _run(self, tool: str, *arguments: str) -> str:
        """Runs the tool from srun's folder, behind the same wrapper if there is one."""
        *wrapper, srun = self._words
        command = [*wrapper, os.path.join(os.path.dirname(srun), tool), *self._clusters, *arguments]
        # Defaults such as SQUEUE_PARTITION would hide jobs.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))
        }
        try:
            done = subprocess.run(
                command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = str(error)
        else:
            if not done.returncode:
                return done.stdout.decode(errors="replace")
            cause = last_words(done.stderr)
        raise HostUnreachable(f"Cannot ask Slurm about jobs: {cause}. Work goes on once `{tool}` answers.")


def _take_option(words: Sequence[str], short: str, long: str) -> tuple[list[str], str | None]:
    """The words without the option, and its value. `long` is a pattern."""
    kept, value = [], None
    rest = iter(words)
    for word in rest:
        if match := re.fullmatch(rf"{short}(.+)?|{long}(?:=(.*))?", word):
            value = match[match.lastindex] if match.lastindex else next(rest, None)
        else:
            kept.append(word)
    return kept, value
