"""What must be true of the scripted agents' log after any faults."""

import json
from collections import defaultdict


def turns_by_workspace(stage):
    """Asserts that no agent did anything after the next one for its issue was launched, and that no turn followed a
    hand-off. The agents' only tool call is the hand-off."""
    latest, turns = {}, defaultdict(list)
    with open(stage.folder / "agent.jsonl") as log:
        for event in map(json.loads, log):
            workspace = event["workspace"]
            if event["kind"] == "launch":
                latest[workspace] = event["pid"]
            assert event["pid"] == latest[workspace], f"two agents at once in {workspace}"
            if event["kind"] == "turn/start":
                assert not any(turn.get("handed_off") for turn in turns[workspace]), f"{workspace} ran after its end"
                turns[workspace].append({"text": event["params"]["input"][0]["text"], "status": None})
            elif event["kind"] == "answer":
                # A tracker's nonsense can pass for success, so this looks at what the mutation itself answered.
                turns[workspace][-1]["handed_off"] = '"success": true' in event["reply"]["result"]["output"]
            elif event["kind"] == "turn_end":
                turns[workspace][-1]["status"] = event["status"]
    return turns


def tokens_spent(stage):
    counters = (path for ending in ("in", "out") for path in (stage.folder / "plans").glob(f"*.{ending}.count"))
    return sum(int(path.read_text() or 0) for path in counters)
