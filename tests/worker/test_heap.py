"""Each case has an interpreter of its own, since these functions change theirs for good."""

import os
import subprocess
import sys

import pytest


def printed(code, **env):
    start = "from symphony.worker import heap; heap.before_loading()\n"
    done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_other_libraries_keep_their_fork_hooks_and_workers_differ_in_their_random_numbers():
    code = """
import os, random, symphony.worker.process.forkserver
os.register_at_fork(after_in_child=lambda: os.write(1, b"hooked "))
for _ in range(2):
    if not (pid := os.fork()):
        os.write(1, b"%d " % random.getrandbits(64))
        os._exit(0)
    os.waitpid(pid, 0)
"""
    first_hook, first, second_hook, second = printed(code)
    assert first_hook == second_hook == "hooked" and first != second


def test_moved_code_still_names_its_lines():
    code = """
import traceback
from symphony.journal.reader import encode
before = encode.__code__
heap.settle()
try:
    encode([object()])
except TypeError as error:
    frame = traceback.extract_tb(error.__traceback__)[1]
    print(encode.__code__ is not before, frame.name, "entries" in frame.line)
"""
    assert printed(code) == ["True", "encode", "True"]


@pytest.mark.parametrize("allocator", ["default", "malloc", "debug"])
def test_reloads_add_no_memory_under_any_allocator(allocator):
    code = """
import sys, symphony.worker.process.forkserver
for _ in range(12):
    heap.settle()
    print(sys.getallocatedblocks() + sum(len(batch) for batch in heap._fillers if isinstance(batch, list)))
"""
    counts = list(map(int, printed(code, PYTHONMALLOC=allocator)))
    assert counts[-1] < max(counts[:4]) * 1.1
