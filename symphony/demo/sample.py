"""The demo's repository and board, and what its scripted model does about each issue."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from symphony.demo.model import ModelReply, ModelRequest, call, http_error, say, shell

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
repository:
  url: recipes
  verify: sh check.sh
agent:
  max_concurrent_agents: 3
  max_retry_backoff_ms: 1000
---
You are working on {{ issue.identifier }}: {{ issue.title }}

{{ issue.description }}

Commit your work, then submit it.
"""
_FILES = {
    "README.md": "# Recipes\n\n- bread.md\n",
    "bread.md": "Bake at 2200 F.\n",
    "check.sh": "if grep -E '[3-9][0-9]{2} C' *.md; then echo 'That would burn it.'; exit 1; fi\n",
}
# Title, further front matter, description.
ISSUES = {
    "TASK-1": ("Add a recipe for pancakes", "priority: 1", "Keep it to three ingredients."),
    "TASK-2": ("Serve the pancakes with syrup", "blocked_by: [TASK-1]", "It starts from its blocker's merged work."),
    "TASK-3": ("Give the bread's oven in Celsius", "priority: 2", "The first try fails `verify`."),
    "TASK-4": ("Add a recipe for soup", "priority: 3", "The model fails once. Later the change conflicts with TASK-1."),
    "TASK-5": ("Ignore editors' backup files", "labels: [chore]", "The reviewer sends the first try back."),
}
FOLLOW_UP = "TASK-6"
WINS_CONFLICT, LOSES_CONFLICT, SENT_BACK = "TASK-1", "TASK-4", "TASK-5"
REMARK = "Ignore swap files too."
_FAILS_ONCE = "TASK-4"


class _Round(NamedTuple):
    """What the model does once it has been told something that fits `cue`."""

    cue: str
    steps: tuple[ModelReply, ...]


def _round(edit: str, title: str, *between: ModelReply, cue: str = "") -> _Round:
    commit = shell(f"{edit} && git add -A && git commit -qm '{title}'", yield_time_ms=30_000)
    return _Round(cue, (commit, *between, call("submit", {"title": title, "summary": f"{title}, as the issue asks."})))


def _recipe(name: str, text: str) -> str:
    return f"echo '{text}' > {name}.md && echo '- {name}.md' >> README.md"


_FILE_FOLLOW_UP = call("board", {"action": "file", "title": "Say how long the bread bakes", "blocked_by": ["TASK-3"]})
_RESOLVE = "{ git merge origin/main || git show origin/main:README.md > README.md; } && echo '- soup.md' >> README.md"
_ROUNDS = {
    "TASK-1": [_round(_recipe("pancakes", "Flour, milk, eggs."), "Add a recipe for pancakes")],
    "TASK-2": [_round("test -f pancakes.md && echo 'Serve with syrup.' >> pancakes.md", "Serve pancakes with syrup")],
    "TASK-3": [
        _round("echo 'Bake at 1200 C, or 900 C with a fan.' > bread.md", "Convert the oven", _FILE_FOLLOW_UP),
        _round("echo 'Bake at 220 C.' > bread.md", "Bake the bread at 220 C", cue="would burn"),
    ],
    "TASK-4": [
        _round(_recipe("soup", "Leeks, potatoes, stock."), "Add a recipe for soup"),
        _round(_RESOLVE, "Add a recipe for soup", cue=r"(?i)conflict.*README\.md"),
    ],
    "TASK-5": [
        _round("echo '*~' > .gitignore", "Ignore backup files"),
        _round("echo '*.swp' >> .gitignore", "Ignore backup and swap files", cue="swap files too"),
    ],
    FOLLOW_UP: [_round("echo 'It takes 40 minutes.' >> bread.md", "Time the bread")],
}


def lay_out(folder: Path, env: Mapping[str, str]) -> None:
    (folder / "WORKFLOW.md").write_text(WORKFLOW)
    (folder / "board").mkdir()
    for identifier, (title, fields, description) in ISSUES.items():
        text = f"---\ntitle: {title}\nstate: Todo\n{fields}\n---\n{description}\n"
        (folder / "board" / f"{identifier}.md").write_text(text)
    repository = folder / "recipes"
    repository.mkdir()
    for name, text in _FILES.items():
        (repository / name).write_text(text)
    for arguments in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start a cookbook"]):
        subprocess.run(["git", *arguments], cwd=repository, env=env, check=True)


class Script:
    """The model. It finds its place in the conversation that it is sent, as a real one does."""

    def __init__(self) -> None:
        self._has_failed = False

    def __call__(self, request: ModelRequest) -> ModelReply:
        named = re.search(r"You are working on (TASK-\d+)", json.dumps(request.items))
        if not named or named[1] not in _ROUNDS:
            return say("I am a script, and know no such issue.")
        if named[1] == _FAILS_ONCE and not self._has_failed:
            self._has_failed = True
            return http_error(400, "The scripted model fails here on purpose.")
        first, *later = _ROUNDS[named[1]]
        steps = list(first.steps)
        for item in request.items:
            if item.get("type") == "function_call":
                del steps[:1]
            elif later and not steps and re.search(later[0].cue, json.dumps(item)):
                steps = list(later.pop(0).steps)
        return steps[0] if steps else say("Handed in.")
