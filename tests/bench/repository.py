"""One issue's way through a large repository with a long history, beside plain git doing the same.

The remote is a file:// URL, so that git transfers packs as it does over a network. The agent is scripted.
"""

import time

from tests.support import large_repository
from tests.support.changes import configure
from tests.support.git import shell
from tests.support.measure import chosen_sizes, ctl_ms, fresh_stage, report, seconds_of
from tests.support.stage import until

EDIT = "git ls-files | sed -n '1p;50p;90p' | while read -r name; do echo %s >>\"$name\"; done; git commit -qam Edit"
SUBMIT = ["tool", "submit", {"title": "The change", "summary": "Done as asked."}]
PATIENCE_S = 600


def plain_git(folder, url):
    """Seconds for each step."""
    steps = {
        "first start": f"git clone -q {url} own",
        "start, no spare": "git -C own fetch -q; git clone -q --shared own second",
        "start, a spare": "git -C own fetch -q; git -C second status --short",
        "edit": f"cd own; git switch -qc change; {EDIT % 'plain'}",
        "submit to review": "cd own; git status --short; git push -q origin change",
        "diff": "git -C own diff main...change >/dev/null",
        "merge": "cd own; git switch -q main; git cherry-pick change >/dev/null; git push -q",
    }
    return {name: seconds_of(lambda script=script: shell(script, folder)) for name, script in steps.items()}


def start_s(stage, launch=lambda: None):
    began, name = time.time(), stage.linear.add()
    launch()
    return stage.wait("turn/start", name, timeout=PATIENCE_S)[0]["at"] - began


def symphony(stage, url):
    """Yields the seconds for each step. They include up to one poll of 50 ms."""

    def use(slots, spare_mb):
        sections = {"agent": {"max_concurrent_agents": slots}, "workspace": {"spare_mb": spare_mb}}
        configure(stage, {"url": url}, polling={"interval_ms": 50}, **sections)

    use(slots=2, spare_mb=0)
    stage.plan("default", [["sleep", 3600]])
    stage.plan(name := "ENG-1", [["hold", "edit"], ["shell", EDIT % "$PWD"], SUBMIT])
    yield "first start", start_s(stage, stage.start)
    yield "start, no spare", start_s(stage)

    stage.open_gate("edit")
    (edit,) = stage.wait("shell", name)
    until("it is in review", lambda: stage.status()["stages"].get("review"))
    yield "submit to review", time.time() - edit["at"]
    yield "diff", ctl_ms(stage, "diff", name, times=3) / 1000

    began = time.time()
    assert stage.ctl("merge", name).returncode == 0
    yield "merge", until("it is merged", lambda: stage.record(name).change.merged_at) - began

    stage.linear.edit(stage.started()[1], state="Backlog")
    use(slots=1, spare_mb=100_000)
    until("a spare is ready", lambda: any(stage.workspaces.glob(".spare/*/ready.*")), PATIENCE_S)
    yield "start, a spare", start_s(stage)


if __name__ == "__main__":
    for files in chosen_sizes(__doc__, "FILES", [5000, 50_000]):
        with fresh_stage() as stage:
            large_repository.make(origin := stage.folder / "origin.git", files)
            pack_mib = sum(pack.stat().st_size for pack in origin.glob("objects/pack/*.pack")) / 2**20
            report(f"{files:,} files", commits=files // large_repository.ADDED, pack_mib=pack_mib)
            floors = plain_git(stage.folder, origin.as_uri())
            for step, seconds in symphony(stage, origin.as_uri()):
                report(f"  {step}", symphony_s=seconds, git_s=floors[step])
