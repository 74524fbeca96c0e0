"""Five workflows under one limit, killed at random: the limit is never passed, and no slot leaks."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

from tests.support.team import Team

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"workflows": 5, "limit": 3, "issues": 40, "kills": 100, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Team(Path(folder), options.workflows)) as team:
        killed = team.work_under_kills(options.limit, options.issues, options.kills, options.seed)
        team.prove_all_slots_free(options.limit)
        most = team.most_at_once()
        assert most <= options.limit, f"{most} agents ran at once"
        assert not any("Traceback" in stage.output() for stage in team.stages)
    done = f"{options.workflows * options.issues} issues in {time.monotonic() - began:.0f} s"
    print(f"{done}, killed {dict(killed)}: at most {most} agents at once, and no slot leaked")
