"""The daemon with a real Claude Code whose model hangs, and then is out of allowance."""

import threading
import time

import pytest

from tests.support.scripted_messages import usage_limit
from tests.support.stage import until


@pytest.mark.slow
def test_a_silent_model_is_a_stall_and_a_usage_limit_holds_until_its_reset(stage, real):
    agent, is_over, resets_at = real("claude"), threading.Event(), int(time.time()) + 3600
    stage.env["CLAUDE_CODE_OAUTH_TOKEN"] = stage.env.pop("ANTHROPIC_API_KEY")

    def script(request):
        if len(agent.model.requests) == 1:
            is_over.wait(60)
        return usage_limit(resets_at)

    agent.model.script = script
    agent.configure(codex={"stall_timeout_ms": 5000})
    issue = stage.linear.add()
    stage.start()
    until("a person is told", lambda: "usage limit" in str(stage.status()["attention"]))
    is_over.set()
    record = stage.record(issue)
    assert record.earlier_runs[0].outcome == "stalled"
    assert (record.run.hold.kind, record.run.hold.until) == ("usage_limit", resets_at)
