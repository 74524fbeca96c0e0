import time

import pytest

from symphony.cli.output.overview import Overview
from symphony.journal.layout import StateFolder
from symphony.status.model import read_status


@pytest.fixture
def text_with(tmp_path):
    def text_with(**fields):
        body = read_status(StateFolder(str(tmp_path))) | fields
        return "\n".join("".join(span.text for span in line) for line in Overview("W.md", body, None).lines())

    return text_with


def test_rate_limits_show_whatever_codex_sent_of_them(text_with):
    primary = {"usedPercent": 84, "windowDurationMins": 300, "resetsAt": time.time() + 7230}
    text = text_with(rate_limits={"primary": primary, "secondary": {"usedPercent": 9.0, "resetsAt": None}})
    assert "84% of 5 hours used, resets in 2h00m; 9% used" in text
    assert "Rate limits" not in text_with(rate_limits={"primary": None, "secondary": "soon"})


def test_a_failing_tracker_and_its_unreadable_issues_are_named(text_with):
    problems = {f"T-{n}": f"T-{n}.md:2: no state" for n in range(7)}
    tracker = {"kind": "local", "status": "rate_limited", "error": "Wait.", "last_success_at": None}
    text = text_with(tracker=tracker | {"problems": problems})
    assert "local: rate limited, has not answered yet. Wait." in text
    assert "Unreadable   T-0.md:2: no state" in text and text.endswith("and 2 more")


def test_hosts_that_are_down_come_first(text_with):
    up = {"name": "one", "running": 2, "limit": 4, "status": "up", "reason": None}
    text = text_with(hosts=[up, up | {"name": "two", "running": 0, "status": "down", "reason": "It refuses."}])
    assert "two   down    0 of 4  It refuses.\n  one   up      2 of 4" in text


def test_a_task_says_whom_it_waits_for(text_with):
    task = {"issue_identifier": "GL-1", "title": "Ship", "state": "paused", "restrictions": [{"reason": "No budget."}]}
    task |= {"budget": {"used_ms": 60_000, "limit_ms": 3_600_000}, "needs": []}
    assert "GL-1   paused  1m00s of 1h00m  Ship   No budget." in text_with(tasks=[task])
    assert "the assignee: extend" in text_with(tasks=[task | {"needs": [{"who": "the assignee", "what": "extend"}]}])


def test_a_long_question_gives_way_to_what_follows(text_with):
    text = text_with(attention=[{"issue_identifier": "A-1", "kind": "question", "reason": "line\n" * 50}])
    assert text.count("line") == 3 and "`symphonyctl show A-1` has the rest" in text
