"""The demo's repository and board, and what its scripted model does about each issue."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from symphony.demo.model import Reply, Request, call, http_error, say, shell

WORKFLOW = """\
---
tracker:
  kind: local
polling:
  interval_ms: 500
state:
  root: state
workspace:
  root: workspaces
  min_free_mb: 50
hooks:
  after_create: git -C "$SYMPHONY_WORKFLOW_DIR/recipes" worktree add -q -b "$SYMPHONY_ISSUE_IDENTIFIER" "$PWD"
agent:
  max_concurrent_agents: 3
  max_retry_backoff_ms: 1000
---
You are working on {{ issue.identifier }}: {{ issue.title }}

{{ issue.description }}

Commit your work, then move the issue to Done with the board tool.
"""
# Title, further front matter, description.
ISSUES = {
    "TASK-1": ("Add a recipe for pancakes", "priority: 1", "Keep it to three ingredients."),
    "TASK-2": ("Link the pancakes from the README", "blocked_by: [TASK-1]", "Build on the branch TASK-1."),
    "TASK-3": ("Fix the oven temperature for bread", "priority: 2", "2200 degrees is too hot."),
    "TASK-4": ("Add a recipe for soup", "priority: 3", "The scripted model fails once here, and the run is retried."),
    "TASK-5": ("Ignore editors' backup files", "labels: [chore]", "Files that end in ~ keep getting committed."),
}
FOLLOW_UP = "TASK-6"
_FAILS_ONCE = "TASK-4"
_DONE = call("board", {"action": "move", "state": "Done"})


def _commit(edit: str, subject: str) -> Reply:
    return shell(f"{edit} && git add -A && git commit -qm '{subject}'")


_STEPS = {
    "TASK-1": [_commit("echo 'Flour, milk, eggs.' > pancakes.md", "Add a recipe for pancakes"), _DONE],
    "TASK-2": [_commit("git merge -q TASK-1 && echo '- pancakes.md' >> README.md", "Link the pancakes"), _DONE],
    "TASK-3": [
        _commit("echo 'Bake at 220 degrees.' > bread.md", "Bake the bread at 220 degrees"),
        call(
            "board",
            {
                "action": "file",
                "title": "Say how long the bread bakes",
                "description": "The recipe gives no time. Build on the branch TASK-3.",
                "blocked_by": ["TASK-3"],
            },
        ),
        _DONE,
    ],
    "TASK-4": [_commit("echo 'Leeks, potatoes, stock.' > soup.md", "Add a recipe for soup"), _DONE],
    "TASK-5": [_commit("echo '*~' > .gitignore", "Ignore backup files"), _DONE],
    FOLLOW_UP: [_commit("git merge -q TASK-3 && echo 'It takes 40 minutes.' >> bread.md", "Time the bread"), _DONE],
}


def lay_out(folder: Path, env: Mapping[str, str]) -> None:
    (folder / "WORKFLOW.md").write_text(WORKFLOW)
    (folder / "board").mkdir()
    for identifier, (title, fields, description) in ISSUES.items():
        text = f"---\ntitle: {title}\nstate: Todo\n{fields}\n---\n{description}\n"
        (folder / "board" / f"{identifier}.md").write_text(text)
    repository = folder / "recipes"
    repository.mkdir()
    (repository / "README.md").write_text("# Recipes\n\n- bread.md\n")
    (repository / "bread.md").write_text("Bake at 2200 degrees.\n")
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start a cookbook"]):
        subprocess.run(["git", *arguments], cwd=repository, env=env, check=True)


class Script:
    def __init__(self) -> None:
        self._has_failed = False

    def __call__(self, request: Request) -> Reply:
        named = re.search(r"You are working on (TASK-\d+)", json.dumps(request.items))
        identifier = named[1] if named else ""
        if identifier == _FAILS_ONCE and not self._has_failed:
            self._has_failed = True
            return http_error(400, "The scripted model fails here on purpose.")
        steps = _STEPS.get(identifier, [])
        done = sum(item.get("type") == "function_call_output" for item in request.items)
        return steps[done] if done < len(steps) else say("Done." if steps else "I am a script, and know no such issue.")
