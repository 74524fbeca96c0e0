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
    """Seconds for each step. They include up to one poll of 50 ms."""

    def use(**workspace):
        sections = {"polling": {"interval_ms": 50}, "agent": {"max_concurrent_agents": 3}}
        configure(stage, {"url": url}, workspace=workspace, **sections)

    def spares():
        return len(list(stage.workspaces.glob(".spare/*/ready.*")))

    use(spare_mb=0)
    stage.plan("default", [["hold", "edit"], ["shell", EDIT % "$PWD"], SUBMIT])
    figures = {"first start": start_s(stage, stage.start)}
    stage.plan("default", [["sleep", 3600]])
    figures["start, no spare"] = start_s(stage)

    name, _ = stage.started()
    stage.open_gate("edit")
    assert stage.wait("shell", name)[0]["status"] == 0
    until("it is in review", lambda: stage.status()["stages"].get("review"))
    figures["submit to review"] = time.time() - stage.events("shell", name)[0]["at"]
    figures["diff"] = ctl_ms(stage, "diff", name) / 1000

    began = time.time()
    assert stage.ctl("merge", name).returncode == 0
    figures["merge"] = until("it is merged", lambda: stage.record(name).change.merged_at) - began

    use(spare_mb=100_000)
    until("the spares are ready", lambda: spares() == 3, PATIENCE_S)
    figures["start, a spare"] = start_s(stage)
    return figures


if __name__ == "__main__":
    for files in chosen_sizes(__doc__, "FILES", [5000, 50_000]):
        with fresh_stage() as stage:
            large_repository.make(origin := stage.folder / "origin.git", files)
            pack_mib = sum(pack.stat().st_size for pack in origin.glob("objects/pack/*.pack")) / 2**20
            report(f"{files:,} files", commits=files // large_repository.ADDED, pack_mib=pack_mib)
            floors = plain_git(stage.folder, origin.as_uri())
            for step, seconds in symphony(stage, origin.as_uri()).items():
                report(f"  {step}", symphony_s=seconds, git_s=floors[step])
