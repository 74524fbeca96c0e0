import subprocess
import sys

from symphony.journal import claims

WORKER = """
import sys
from symphony.journal import claims
claims.mark_worker(claims.places(sys.argv[1], "scope"))
print(flush=True)
sys.stdin.read()
"""


def test_marks_follow_the_folder_and_end_with_their_processes(tmp_path):
    (tmp_path / "old").mkdir(0o500)
    command, pipe = [sys.executable, "-c", WORKER, tmp_path / "old/WORKFLOW.md"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as one:
        one.stdout.readline()
        with subprocess.Popen(command, stdin=pipe, stdout=pipe) as other:
            other.stdout.readline()
            (tmp_path / "old").rename(tmp_path / "new")
            here = claims.places(f"{tmp_path}/new/WORKFLOW.md", "scope")
            assert claims.workers(here) == {one.pid, other.pid} and not claims.daemons(here)
            assert not claims.workers(claims.places(f"{tmp_path}/new/review.md", "scope"))

            (tmp_path / "link.md").symlink_to("new/WORKFLOW.md")
            assert claims.workers(claims.places(f"{tmp_path}/link.md", "scope")) == {one.pid, other.pid}
            assert not claims.workers(claims.places(f"{tmp_path}/link.md", "another board"))
    assert not claims.workers(here)
