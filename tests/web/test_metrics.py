import re

from symphony.status.model import read_status
from symphony.web import metrics

SAMPLE = re.compile(r'(symphony_[a-z_]+)(\{[a-z]+="(?:[^"\\\n]|\\[\\"n])*"\})? (-?[\d.]+)')


def samples(text):
    """Fails on any line that Prometheus would refuse."""
    found, typed = {}, set()
    for line in text.removesuffix("\n").split("\n"):
        if line.startswith("# TYPE "):
            typed.add(line.split()[2])
        elif not line.startswith("# HELP "):
            name, labels, value = SAMPLE.fullmatch(line).groups("")
            assert name in typed and name + labels not in found
            found[name + labels] = float(value)
    return found


def test_a_fleet_that_has_never_run_has_its_series(stranger):
    reply = stranger.get("/metrics")
    assert reply.content_type.startswith("text/plain; version=0.0.4")
    found = samples(reply.text)
    assert found['symphony_issues{status="running"}'] == found['symphony_attention{kind="question"}'] == 0


def test_values_and_escaped_labels(folder):
    status = read_status(folder)
    status["hosts"] = [{"name": 'a"b\\c\nd', "running": 2, "status": "down"}]
    status["rate_limits"] = {"primary": {"usedPercent": 25}, "secondary": {"usedPercent": "unknown"}}
    status["tracker"] = {"status": "ok", "last_success_at": "1970-01-01T00:01:40Z"}
    status["running"] = [{"seconds_running": 2.5}]
    status["codex_totals"] |= {"seconds_running": 12.5, "outcomes": {"failed": 3}}
    found = samples(metrics.render(status))
    assert found[r'symphony_host_up{host="a\"b\\c\nd"}'] == 0
    assert found['symphony_rate_limit_used_ratio{window="primary"}'] == 0.25
    assert found["symphony_tracker_last_success_timestamp_seconds"] == 100
    assert found["symphony_run_seconds_total"] == 10
    assert found['symphony_runs_total{outcome="failed"}'] == 3
