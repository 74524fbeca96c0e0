"""What polling costs on each tracker, with 10 issues watched.

    python -m tests.bench.quiet_tick [--issues N ...] [KIND ...]

The stand-ins answer at once, and run in this process. So the CPU figures count the polling thread alone, and the
wall time of a listing includes the stand-in's work. Bytes are reply bodies, uncompressed.
"""

import argparse
import contextlib
import tempfile
import time

from tests.support.trackers.boards import BOARDS, HOSTED

KINDS = "local", *HOSTED  # Gitea has no stand-in, and filling the real server would take too long
WATCHED, TICKS = 10, 10
DESCRIPTION = "Steps to reproduce, expected and actual behaviour. " * 20
COLUMNS = "tracker", "issues", "tick requests", "tick KiB", "tick CPU ms"
COLUMNS += "listing requests", "listing KiB", "listing CPU ms", "listing wall ms"


def cost(board, poll, times):
    """Requests, KiB, CPU ms and wall ms, each for one poll."""
    requests = board.server.requests if board.server else []
    requests.clear()
    cpu, wall = time.thread_time(), time.perf_counter()
    for _ in range(times):
        poll()
    cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
    totals = len(requests), sum(request.size for request in requests) / 1024, cpu * 1000, wall * 1000
    return [total / times for total in totals]


def measure(kind, count):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(BOARDS[kind](folder)) as board:
        # The oldest issues run first, and are the furthest from the top of any list.
        watch = [board.add(DESCRIPTION, old=True) for _ in range(count)][:WATCHED]
        tracker = board.open()
        time.sleep(0.1)  # the local board reads a file twice if it was written this very moment

        def list_all():
            assert len(tracker.poll(watch, full=True).issues) == count

        def tick():
            update = tracker.poll(watch, full=False)
            assert not update.issues and not update.gone

        listing = cost(board, list_all, 1)
        cost(board, tick, WATCHED)  # until every ETag is known
        return [*cost(board, tick, TICKS)[:3], *listing]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--issues", type=int, action="append", help="default: 1000 and 10000")
    args = parser.parse_args()
    print(*(f"{name:>8}" for name in COLUMNS), sep="  ")
    for kind in args.kinds or KINDS:
        for count in args.issues or (1000, 10_000):
            cells = [kind, count, *(f"{figure:.1f}" for figure in measure(kind, count))]
            print(
                *(f"{cell:>{max(8, len(name))}}" for cell, name in zip(cells, COLUMNS, strict=True)),
                sep="  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
