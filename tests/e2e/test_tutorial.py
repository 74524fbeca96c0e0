"""The tutorial's commands, as they are written, with the real Codex and a scripted model."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from symphony.demo.model import call, say, shell
from tests.support.paths import ROOT
from tests.support.stage import PROGRAMS, until

TEXT = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def script(request):
    """Edits and submits, once for the issue and once for the remark."""
    is_reworking = "Hello, world" in json.dumps(request.items)
    calls = sum(item.get("type") == "function_call" for item in request.items) - 2 * is_reworking
    name = "${1:-world}" if is_reworking else "$1"
    steps = [
        shell(f"echo 'echo \"Hello, {name}.\"' > greet.sh && git commit -qam Greet", yield_time_ms=30_000),
        call("submit", {"title": "Greet by name", "summary": "It takes the name as its argument."}),
    ]
    return steps[calls] if calls < len(steps) else say("Handed in.")


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_tutorial_ends_in_a_merge(stage, model):
    model.script, blocks = script, iter(re.findall(r"(?ms)^```sh\n(.*?)^```", TEXT))
    (stage.folder / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@localhost\n")
    env = stage.env | {"PATH": f"{PROGRAMS}:{stage.env['PATH']}"}
    stage.workflow = stage.folder / "greeter/WORKFLOW.md"

    def follow(folder=stage.workflow.parent):
        done = subprocess.run(["bash", "-ec", next(blocks)], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def waiting_head(other_than=None):
        rows = json.loads(stage.ctl("review", "--json").stdout)["review"]
        return next((row["head"] for row in rows if row["stage"] == "review" and row["head"] != other_than), None)

    follow(stage.folder)
    assert "0 errors, 0 warnings" in follow() and not model.requests
    shown = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", TEXT)[1])["repository"]
    assert yaml.safe_load(stage.workflow.read_text().split("---\n")[1])["repository"] == shown
    follow()
    first = until("the change waits", waiting_head)
    until("the issue has moved", lambda: "Human Review" in (stage.workflow.parent / "board/TASK-1.md").read_text())
    review = follow()
    assert "It takes the name" in review and '+echo "Hello, $1."' in review
    follow()
    until("the change waits again", lambda: waiting_head(first))
    assert "now in the state In Progress" in json.dumps(model.requests[-1].items)
    assert '-echo "Hello, $1."' in follow()
    until("the issue is done", lambda: "TASK-1" not in stage.ctl("issue", "list").stdout)
    until("it says how it ended", lambda: "it is merged as " in stage.ctl("show", "TASK-1").stdout)
    assert re.match(r"\w+ .*Greet by name.*\n\w+ Greet\nHello, Ada\.\n", follow())
    assert next(blocks, None) is None and len({request.thread_id for request in model.requests}) == 1
