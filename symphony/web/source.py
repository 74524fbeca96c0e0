"""The route that gives a changed file whole and highlighted. A hunk alone could start inside a string."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from typing import TYPE_CHECKING

from flask import Blueprint, Response, request

from symphony.journal.layout import StateFolder
from symphony.web.changes import requested_comparison
from symphony.web.messages import BadRequest, reply

if TYPE_CHECKING:
    from symphony.workspaces.git.mirror import Mirror

MOST_BYTES = 512 * 2**10
LEXING_S = 10
# As for workers, the daemon's own search path is passed on, and the current directory is not.
_START = "import sys; sys.path[:] = sys.argv[1:]; from symphony.web.lexing import main; main()"
_lexing = threading.Lock()  # agents need the other cores


def routes(folder: StateFolder, workflow_path: str) -> Blueprint:
    source = Blueprint("source", __name__)

    @source.get("/api/v1/-/source")
    def file() -> Response:
        from symphony.workspaces.git import diffs  # a workflow with no repository loads no git

        path = request.args.get("path", "")
        earlier_path = request.args.get("renamed_from", path)
        if not path or not earlier_path or "\0" in path + earlier_path:
            raise BadRequest("Name the file, as in `&path=src/app.py`.")
        mirror, head, since, _, base = requested_comparison(folder, workflow_path)
        before = diffs.tree_before(mirror, base, head, since)
        sides = {"old": (before, earlier_path), "new": (head, path)}
        texts = {side: (name, text) for side, (tree, name) in sides.items() if (text := _text(mirror, tree, name))}
        return reply(dict.fromkeys(sides) | _highlighted(texts))

    return source


def _text(mirror: Mirror, tree: str, path: str) -> str | None:
    """None for what is absent, no file, binary or too large."""
    size = mirror.attempt("cat-file", "-s", f"{tree}:{path}")
    if size.status != 0 or int(size.text) > MOST_BYTES:
        return None
    content = mirror.attempt("cat-file", "blob", f"{tree}:{path}")
    return content.output.decode(errors="replace") if content.status == 0 and b"\0" not in content.output else None


def _highlighted(texts: dict[str, tuple[str, str]]) -> dict[str, object]:
    """An agent's text can keep a lexer's patterns busy for ever, which in a thread would stop the whole daemon."""
    from symphony.web.lexing import plain_lines

    command = [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)]
    try:
        with _lexing:
            done = subprocess.run(
                command, input=json.dumps(texts).encode(), capture_output=True, timeout=LEXING_S, cwd="/", check=True
            )
    except subprocess.SubprocessError:
        return {side: plain_lines(text) for side, (_, text) in texts.items()}
    return dict(json.loads(done.stdout))
