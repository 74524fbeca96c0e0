"""A hook counts as done only if it ran."""

import contextlib

import pytest

from symphony.errors import HookError
from symphony.hosts.commands import Shell
from symphony.loop import Loop

ESCAPES = "trap - DEBUG\nexec true\n"


def run_hook(bench, host, profile):
    (bench.folder / "host-home/.bash_profile").write_text(profile)
    with contextlib.closing(Loop()) as loop:
        return Shell(host, bench.tag, loop).run("before_run", "echo ran", str(bench.folder), {}, 30, loop.wait)


def test_output_is_the_profiles_complaints_and_the_hooks_own(bench):
    assert run_hook(bench, bench.open(), "printf careful: >&2; exec sh") == (0, "careful:ran\n")


@pytest.mark.parametrize("is_remote", [False, True])
def test_hook_that_the_profile_kept_from_running_fails(bench, serve, is_remote):
    status, output = run_hook(bench, bench.open(serve().address if is_remote else ""), ESCAPES)
    assert status == 125 and "login profile" in output


def test_job_that_the_profile_kept_from_running_fails(bench):
    with pytest.raises(HookError, match="login profile"):
        run_hook(bench, bench.open(launcher="nice -n 1"), ESCAPES)
