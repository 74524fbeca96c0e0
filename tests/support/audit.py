"""What must be true of the scripted agents' log after any faults."""

import json
from collections import defaultdict


def turns_by_workspace(stage):
    """Asserts that no agent did anything after the next one for its issue was launched."""
    latest, turns = {}, defaultdict(list)
    with open(stage.folder / "agent.jsonl") as log:
        for event in map(json.loads, log):
            workspace = event["workspace"]
            if event["kind"] == "launch":
                latest[workspace] = event["pid"]
            assert event["pid"] == latest[workspace], f"two agents at once in {workspace}"
            if event["kind"] == "turn/start":
                turns[workspace].append({"text": event["params"]["input"][0]["text"], "status": None})
            elif event["kind"] == "turn_end":
                turns[workspace][-1]["status"] = event["status"]
    return turns


def tokens_spent(stage):
    counters = (path for ending in ("in", "out") for path in (stage.folder / "plans").glob(f"*.{ending}.count"))
    return sum(int(path.read_text() or 0) for path in counters)
