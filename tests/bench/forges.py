"""On each forge: how soon a failed check or a review reaches its agent, and the requests of a quiet tick.

Gitea is real, and the other two are stand-ins that answer at once.
"""

import argparse
import contextlib
import itertools
import re
import statistics
import time

from tests.support.changes import configure, submits
from tests.support.forges.sites import SITES
from tests.support.measure import fresh_stage, report
from tests.support.stage import until

POLL_S, TRIALS = 2, 5
FAST_POLL_S = 0.5  # for counting, where the interval does not matter
LISTING = re.compile(r"/(pulls|issues|merge_requests)\?(?!(.*&)?page=(?!1\b))")  # its first page
READING = re.compile(r"/(pulls|merge_requests)/\d+(\?|$)")


@contextlib.contextmanager
def open_changes(kind, count, poll_s):
    """Yields the stage, the site, and each change's name, number and head, once all wait for the check `ci`."""
    with fresh_stage() as stage, contextlib.closing(SITES[kind](stage.folder)) as site:
        submits(stage)
        names = [stage.linear.add(old=True) for _ in range(count)]
        repository = {"url": site.host.clone_url, "forge": kind, "token": site.token, "checks": ["ci"]}
        configure(stage, repository, polling={"interval_ms": int(poll_s * 1000)}, workspace={"spare_mb": 0})
        stage.start()
        await_reasons(stage, "waits for the check", count)
        changes = {name: stage.record(name).change for name in names}
        stage.plan("default", [["sleep", 3600]])
        yield stage, site, [(name, change.pull_request, change.head) for name, change in changes.items()]
        assert "Traceback" not in stage.output()


def await_reasons(stage, words, count):
    def have_them():
        time.sleep(0.2)
        return sum(words in row["reason"] for row in stage.status()["review"]) == count

    until(f"{count} x {words}", have_them, timeout=600)


def reaction(kind, _sizes):
    """The events are spread evenly over the time between two polls."""
    with open_changes(kind, 2 * TRIALS, POLL_S) as (stage, site, changes):
        events = {
            "a failed check": lambda _number, head: site.report(head, "ci", "failed"),
            "a review": lambda number, _head: site.review(number, "maintainer", "reject", "Rename it."),
        }
        for (what, cause), some in zip(events.items(), (changes[:TRIALS], changes[TRIALS:]), strict=True):
            caused_at = {}
            for name, number, head in some:
                cause(number, head)
                caused_at[name] = time.time()
                time.sleep(POLL_S * (1 + 1 / TRIALS))
            delays = [stage.wait("turn/start", name, 2)[1]["at"] - at for name, at in caused_at.items()]
            report(f"{kind}, {what}", median_s=statistics.median(delays), worst_s=max(delays), target_s=POLL_S + 1)


def requests_of(site):
    """The address and the status of each so far."""
    if site.kind != "gitea":
        return [(request.target, request.status) for request in site.server.requests]
    log = (site.host.server.folder / "access.log").read_text()
    return [(target, int(status)) for target, status in re.findall(r'"[A-Z]+ (\S+) HTTP/\S+" (\d+)', log)]


def tick_cost(site):
    """Of a poll that reads no pull request, as one does after news, and once a minute besides."""
    known = len(requests_of(site))

    def third_quiet_poll():
        time.sleep(FAST_POLL_S)
        asked = [request for request in requests_of(site)[known:] if ".git/" not in request[0]]
        starts = [place for place, (target, _) in enumerate(asked) if LISTING.search(target)]
        polls = (asked[start:end] for start, end in itertools.pairwise(starts))
        return [poll for poll in polls if not any(READING.search(target) for target, _ in poll)][2:]

    poll = until("polls pass", third_quiet_poll, timeout=180)[-1]
    return {"requests": len(poll), "unchanged": sum(status == 304 for _, status in poll)}


def age(site):
    """A poll lists again whatever has changed in the last two minutes, so the changes are made older than that."""
    if site.kind == "gitea":
        site.host.rewrite("age")
    else:
        site.server.skew_s += 3600


def quiet(kind, sizes):
    """Requests to the API; `unchanged` of them are answered with 304. Git lists the remote's branches besides."""
    for count in sizes:
        with open_changes(kind, count, FAST_POLL_S) as (stage, site, changes):
            age(site)
            for waiting in (count, count // 10, 0):
                while len(changes) > waiting:
                    site.report(changes.pop()[2], "ci", "passed")
                await_reasons(stage, "waits for the check", waiting)
                report(f"{kind}, {waiting} of {count} wait", **tick_cost(site))


SCENARIOS = {scenario.__name__: scenario for scenario in (reaction, quiet)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--forge", action="append", choices=SITES)
    parser.add_argument("--changes", action="append", type=int, help="for quiet; default: 10 and 100")
    options = parser.parse_args()
    for chosen, forge in itertools.product(options.scenarios or SCENARIOS, options.forge or SITES):
        SCENARIOS[chosen](forge, options.changes or (10, 100))
