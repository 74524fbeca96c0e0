"""A process that adopts orphans cannot stop doing so, so each case runs in one of its own."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")
WORKER = """
import os, sys, psutil
from symphony.hosts.local import LocalHost
from symphony.hosts.processes import adopt_orphans
host, tag = LocalHost(), sys.argv[1]
adopt_orphans(tag)
spawn = lambda script: host.spawn(script, cwd="/", env={}, tag=tag + ".hook")
"""


def in_worker(bench, code):
    done = subprocess.run([sys.executable, "-c", WORKER + code, bench.tag], capture_output=True, text=True, timeout=30)
    assert not done.stderr
    return done.stdout


def test_orphan_without_any_label_is_ended(bench):
    code = """
hook = spawn("ulimit -Sx unlimited; env -i setsid -f bash -c 'echo $$; exec sleep 300'")
orphan = psutil.Process(int(hook.stdout.readline()))
hook.wait()
host.end(tag)
print(orphan.is_running() and orphan.status() != "zombie")
"""
    assert in_worker(bench, code) == "False\n"


def test_orphans_are_reaped_and_spawned_processes_keep_their_status(bench):
    code = """
hook = spawn("pid=$(sleep 0.05 >/dev/null & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.01; done; exit 7")
hook.stdout.read()
os.waitid(os.P_PID, hook.pid, os.WEXITED | os.WNOWAIT)
print(hook.wait())
"""
    assert in_worker(bench, code) == "7\n"
