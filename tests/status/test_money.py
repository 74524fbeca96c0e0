"""From what an agent reports to the figures that people see."""

import pytest
from click.testing import CliRunner

from symphony.cli.commands.usage import _show
from symphony.journal import durable
from symphony.journal.layout import StateFolder
from symphony.journal.writer import Journal
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.entries.ledger import CostTransferred
from symphony.model.entries.turns import Rates, ThreadOpened, Tokens, TurnStarted
from symphony.model.record import Record
from symphony.status.history import usage_by_day, usage_by_issue, usage_by_model
from symphony.status.model import read_status, total_spent
from symphony.status.totals import spent
from symphony.web import metrics
from tests.support.entries import entry

RATES = Rates(2, 0.2, 12)
REQUEST = Tokens("t", 1_000_000, 10_000, 900_000, model="big", rates=RATES)  # $0.50
UNCOUNTED = [ThreadOpened("t", False, "acp", "free", counts_tokens=False), TurnStarted()]


def figures(*entries):
    found = spent(Record().fold(entries).spent)
    return found["total_tokens"], found["cached_input_tokens"], found["cost_usd"], found["unpriced_tokens"]


@pytest.mark.parametrize(
    "entries, expected",
    [
        ([], (0, 0, 0, 0)),
        ([REQUEST, REQUEST], (1_010_000, 900_000, 0.5, 0)),
        ([REQUEST, Tokens("t", 2_000_000, 10_000, 900_000, rates=Rates(1, 0, 0))], (2_010_000, 900_000, 1.5, 0)),
        ([Tokens("t", 100, 10, 0, usd=0.25), Tokens("t", 200, 20, 0, usd=0.75)], (220, 0, 0.75, 0)),
        ([Tokens("t", 1_000_000, 0, 0, usd=9, rates=RATES)], (1_000_000, 0, 2, 0)),
        ([entry("tokens", 1, thread="t", input=100, output=10)], (110, None, None, 110)),
        # A thread from before: its cached tokens so far must not pass for those of its next request.
        (
            [Tokens("t", 5_000_000, 0), Tokens("t", 6_000_000, 0, 4_000_000, rates=RATES)],
            (6_000_000, None, 2, 5_000_000),
        ),
        (UNCOUNTED, (None, None, None, 0)),
        ([*UNCOUNTED, Tokens("t", 0, 0, usd=0.3, rates=RATES)], (None, None, 0.3, 0)),
    ],
)
def test_a_cost_counts_once_at_its_own_price_and_unknown_is_not_zero(entries, expected):
    assert figures(*entries) == expected


def test_a_sum_over_workflows_is_unknown_only_if_nothing_is_known():
    idle, old, priced = (spent(Record().fold(entries).spent) for entries in ([], [Tokens("t", 5, 0)], [REQUEST]))
    assert total_spent([idle, old])["cost_usd"] is None
    assert total_spent([old, priced]) == priced | {"total_tokens": 1_010_005, "unpriced_tokens": 5}


def test_usage_tells_models_apart_and_merged_work_from_lost(tmp_path):
    folder = StateFolder(str(tmp_path))

    def ended(key, *entries, **fields):
        record = Record().fold(item.stamped(86_400) for item in entries)
        record.usage["1970-01-02"]["merges"] = int("merged_on" in fields)
        Journal(folder.journal, LedgerEntry).append([CostTransferred(key, 1, key, record.usage, {}, None, **fields)])

    ended("old", Tokens("t", 700, 0))
    ended("one", REQUEST, merged_on="1970-01-03", could_merge=True)
    ended("two", REQUEST, Tokens("u", 10, 0, 0, usd=1, model="a@b"), merged_on="1970-01-03", could_merge=True)
    run = entry("dispatched", 1, run=1, attempt=None, host="", tag="", probes=[], prompt="")
    ended("lost", run, REQUEST, entry("ended", 9, run=1, outcome="failed", clean=True), could_merge=True)
    durable.make_folder(folder.issue("open").path)
    Journal(folder.issue("open").journal, IssueEntry).append([entry("on_repository", 1), REQUEST])

    report = usage_by_model(folder)
    by_model = [(row["model"], row["total_tokens"], row["cost_usd"]) for row in report["rows"]]
    assert by_model == [("big", 4_040_000, 2), ("a@b", 10, 1), (None, 700, None)]
    assert report["total"] == usage_by_day(folder)["total"] == usage_by_issue(folder)["total"]
    assert report["total"]["outcomes"] == report["rows"][0]["outcomes"] == {"failed": 1}
    with CliRunner().isolation() as streams:
        _show(report, "MODEL")
        text = " ".join(streams[0].getvalue().decode().split())
    assert "unknown 700 700 0 unknown unknown" in text and "at least $3.00" in text
    assert "2 changes for 2M tokens, $2.00. Each: 1M tokens, $1.00" in text
    assert "Never merged 1M tokens, $0.50 Still open 1M tokens, $0.50" in text
    assert "\nsymphony_cost_usd_total 3.0\n" in metrics.render(read_status(folder))
