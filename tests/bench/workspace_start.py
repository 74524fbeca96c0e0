"""Seconds until ten workspaces that start at once have their files.

Run it as `python -m tests.bench.workspace_start [FILES ...]`, on a machine that does nothing else.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from symphony.workspaces.git.checkout.host_mirror import HostMirror
from symphony.workspaces.git.checkout.workspace import Workspace
from symphony.workspaces.git.mirror import Identity, Mirror, branch_name
from symphony.workspaces.git.remote import Remote

STARTS = 10


def make_repository(folder, files):
    """Each file has about 8 KB."""
    for number in range(files):
        path = folder / f"package{number // 25}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{line} = {hash((number, line))}\n" for line in range(250)))
    commit = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm Start"
    subprocess.run(f"git init -qb main && git add . && {commit} && git gc -q", shell=True, check=True, cwd=folder)


def seconds(start):
    began = time.monotonic()
    with ThreadPoolExecutor(STARTS) as pool:
        list(pool.map(start, range(STARTS)))
    return time.monotonic() - began


def measure(folder, files):
    make_repository(source := folder / "source", files)
    host = HostMirror(Mirror(str(folder / "mirror.git"), str(folder / "private"), Remote(source.as_uri()), "main"))
    host.mirror.fetch()

    def from_mirror(root):
        decided = time.time()

        def start(number):
            workspace = Workspace(host, f"{root}/T-{number}", branch_name(f"T-{number}"), Identity(), None)
            tips = host.mirror.fetch(decided)
            assert workspace.create(tips)
            workspace.take_up(tips, None)

        return seconds(start)

    clone = ["git", "clone", "-q", "--depth", "1", source.as_uri()]
    cloned = seconds(lambda number: subprocess.run([*clone, folder / f"clone-{number}"], check=True))
    fresh = from_mirror(folder / "fresh")
    host.stock(str(folder / "stocked"), STARTS, most_mb=100_000)
    spare = from_mirror(folder / "stocked")
    print(f"{files} files: shallow clones {cloned:.2f}, from the mirror {fresh:.2f}, from spares {spare:.2f}")


if __name__ == "__main__":
    for count in sys.argv[1:] or ["2400", "50000"]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), int(count))
