import subprocess
import sys

import pytest

WORKER = """
import sys, psutil
from symphony.hosts.local import LocalHost
from symphony.hosts.processes import adopt_orphans
host, tag = LocalHost(), sys.argv[1]
adopt_orphans(tag)
script = "ulimit -Sx hard; env -i setsid -f bash -c 'echo $$; exec sleep 300'"
hook = host.spawn(script, cwd="/", env={}, tag=tag + ".hook")
orphan = psutil.Process(int(hook.stdout.readline()))
hook.wait()
host.end(tag)
print(orphan.status())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")
def test_adopted_orphan_is_ended_although_it_has_no_label(bench):
    done = subprocess.run([sys.executable, "-c", WORKER, bench.tag], capture_output=True, text=True, timeout=30)
    assert (done.stdout, done.stderr) == ("zombie\n", "")
