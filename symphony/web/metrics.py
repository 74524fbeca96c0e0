"""The status as Prometheus text. No label names an issue, so the number of series stays small."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from symphony import __version__
from symphony.scheduler.state.index import AttentionKind
from symphony.status.rate_limits import windows
from symphony.status.shapes.fleet import Status
from symphony.text import printable
from symphony.times import moment_of

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# A name, what it means, and the samples by their labels. One that is unknown is None, and is left out.
_Family = tuple[str, str, Mapping[str, float | None]]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def render(status: Status) -> str:
    lines = []
    for name, meaning, samples in (*_fleet(status), *_spending(status), *_services(status)):
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP symphony_{name} {meaning}", f"# TYPE symphony_{name} {kind}"]
        lines += [f"symphony_{name}{labels} {value}" for labels, value in samples.items() if value is not None]
    return "\n".join(lines) + "\n"


def _by(label: str, values: Mapping[str, float | None]) -> dict[str, float | None]:
    return {f'{{{label}="{printable(name).translate(_ESCAPES)}"}}': value for name, value in values.items()}


def _fleet(status: Status) -> Iterator[_Family]:
    yield "info", "The release that is running.", _by("version", {__version__: 1})
    yield "issues", "Issues by status.", _by("status", {str(name): count for name, count in status["counts"].items()})
    stages = {str(stage): count for stage, count in status["stages"].items()}
    yield "merges_total", "Merged changes.", {"": stages.pop("merged")}
    yield "changes", "Issues by their stage on the way to a merge.", _by("stage", stages)
    yield "agents_limit", "agent.max_concurrent_agents.", {"": status["limits"]["max_concurrent_agents"]}
    # An alert on a series that is absent until the first time would miss that time.
    attention = dict.fromkeys(map(str, AttentionKind), 0) | Counter(str(row["kind"]) for row in status["attention"])
    yield "attention", "What needs a person, by kind.", _by("kind", attention)
    yield "paused", "1 while all dispatch is paused.", {"": int(status["paused"])}
    yield "holds", "Holds on dispatch, by cause.", _by("kind", Counter(row["kind"] for row in status["holds"]))


def _spending(status: Status) -> Iterator[_Family]:
    totals = status["codex_totals"]
    tokens = {"input": totals["input_tokens"], "output": totals["output_tokens"]}
    yield "tokens_total", "Tokens spent.", _by("direction", tokens)
    yield "tokens_today", "Tokens spent since midnight UTC.", {"": status["today"]["total_tokens"]}
    yield "tokens_per_day_limit", "agent.max_tokens_per_day; 0 is none.", {"": status["limits"]["max_tokens_per_day"]}
    yield "cached_input_tokens_total", "The input tokens that were cached.", {"": totals["cached_input_tokens"]}
    yield "cost_usd_total", "Dollars spent, where they are known.", {"": totals["cost_usd"]}
    yield "unpriced_tokens_total", "Tokens whose cost is unknown.", {"": totals["unpriced_tokens"]}
    yield "cost_usd_today", "Dollars spent since midnight UTC.", {"": status["today"]["cost_usd"]}
    yield "usd_per_day_limit", "agent.max_usd_per_day; 0 is none.", {"": status["limits"]["max_usd_per_day"]}
    yield "runs_total", "Ended runs, by outcome.", _by("outcome", totals["outcomes"])
    # With the live runs' share this could fall by a moment when one ends, which Prometheus takes for a reset.
    ended_s = totals["seconds_running"] - sum(row["seconds_running"] for row in status["running"])
    yield "run_seconds_total", "The time that ended runs took.", {"": round(ended_s, 1) or 0}


def _services(status: Status) -> Iterator[_Family]:
    tracker, hosts = status["tracker"], status["hosts"]
    is_up = tracker is not None and tracker["status"] == "ok"
    yield "tracker_up", "1 if the tracker's last answer was good.", {"": int(is_up)}
    if tracker and (at := tracker["last_success_at"]):
        yield "tracker_last_success_timestamp_seconds", "When the tracker last answered a poll.", {"": moment_of(at)}
    used = {window.name: window.used_percent / 100 for window in windows(status["rate_limits"])}
    yield "rate_limit_used_ratio", "The used share of the agent's allowance.", _by("window", used)
    yield "host_up", "0 while a host is held.", _by("host", {row["name"]: int(row["status"] == "up") for row in hosts})
    yield "host_agents", "Agents by host.", _by("host", {row["name"]: row["running"] for row in hosts})
