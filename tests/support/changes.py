"""Scripted agents that commit and submit, and a daemon that is killed at chosen journal writes."""

import json

from tests.support.paths import ROOT
from tests.support.stage import until

# Told of a conflict, it keeps both sides. Told of anything else, it commits what it was told.
WORK = """
name=$(basename "$PWD")
case $TOLD in *origin/main*)
  git merge -q --no-edit origin/main || { sed -i '/^[<=>]\\{7\\}/d' shared; git commit -qam 'Keep both'; } ;;
esac
if [ -e "$name" ]; then echo "$TOLD" >>"$name"; %(later)s; else ls >"$name"; %(first)s; fi
git add -A; git commit -qm "Work on $name"
"""


def submits(stage, workspace="default", first=":", later=":"):
    submit = ["tool", "submit", {"title": "The change", "summary": "Done as asked."}]
    stage.plan(workspace, [["shell", WORK % {"first": first, "later": later}], submit])


def configure(stage, repository, **sections):
    """The scripted agent has no sandbox for git and verify to run in."""
    stage.configure(repository=repository, codex={"thread_sandbox": "danger-full-access"}, **sections)


def told(stage, workspace):
    return [turn["params"]["input"][0]["text"] for turn in stage.events("turn/start", workspace)]


def threads(stage, workspace):
    return {turn["params"]["threadId"] for turn in stage.events("turn/start", workspace)}


class Crashes:
    """Whichever process first writes an entry of each type dies just before, and the next one just after."""

    def __init__(self, stage, types):
        self._stage, self._folder = stage, stage.folder / "crashes"
        self._plan = [["", f'"type":"{name}"', moment] for name in types for moment in ("before", "synced")]
        self._folder.mkdir()
        (self._folder / "plan.json").write_text(json.dumps(self._plan))
        stage.env |= {"CRASH_PLAN": str(self._folder), "PYTHONPATH": str(ROOT / "tests/support/crash")}

    def until(self, what, probe):
        def look():
            if self._stage.daemon.poll() is not None:
                self._stage.start()
            return probe()

        return until(what, look, timeout=180)

    def unfired(self):
        return [crash for number, crash in enumerate(self._plan) if not (self._folder / f"fired-{number}").exists()]
