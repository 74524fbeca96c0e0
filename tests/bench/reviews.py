"""Many changes in review, with plain git: the commands, the dashboard, an idle daemon, and a base that moves."""

import shutil
import time

import psutil
from playwright.sync_api import sync_playwright

from symphony.web.access import new_token
from tests.browser.conftest import FLAGS
from tests.browser.pages import panel
from tests.support import large_repository
from tests.support.changes import configure, submits
from tests.support.git import shell
from tests.support.measure import (
    chosen_sizes,
    ctl_ms,
    fresh_stage,
    http_ms,
    median_ms,
    percent_of_a_core,
    report,
    seconds_of,
    tree_cpu_s,
)
from tests.support.stage import until

POLL_S, IDLE_S = 1, 10


def await_rest(stage):
    until("the daemon is at rest", lambda: percent_of_a_core([stage.daemon], 1) < 5, timeout=300)


def hand_in(stage, count):
    large_repository.make(origin := stage.folder / "origin.git", 20)
    submits(stage)
    names = [stage.linear.add(old=True) for _ in range(count)]
    configure(stage, {"url": str(origin)}, polling={"interval_ms": POLL_S * 1000}, workspace={"spare_mb": 0})
    began = time.monotonic()
    stage.start(http=True)
    while stage.status()["stages"].get("review") != count:
        assert stage.daemon.poll() is None and time.monotonic() < began + 900, stage.output()[-3000:]
        time.sleep(0.5)
    each_ms = {"wall_ms": time.monotonic() - began, "daemon_cpu_ms": tree_cpu_s(stage.daemon)}
    report("  filing to review, each", **{name: seconds * 1000 / count for name, seconds in each_ms.items()})
    return names


def reads(stage, name):
    commands = {"status": (), "review": (), "show": (name,), "diff": (name,)}
    report("  commands", **{f"{verb}_ms": ctl_ms(stage, verb, *words) for verb, words in commands.items()})
    routes = {"state": "state", "stages": "-/stages", "runs": "-/runs", "search": "-/search?search=Task"}
    routes |= {part: f"-/{part}?issue={name}" for part in ("change", "diff")}
    report("  HTTP", **{f"{route}_ms": http_ms(stage, f"/api/v1/{path}") for route, path in routes.items()})


def dashboard(stage, name):
    """From opening a new tab until the page shows its content."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        print("  The dashboard needs chromium on PATH.")
        return
    pages = {
        "overview": ("", lambda page: panel(page, "Ready for review")),
        "board": ("#/board", lambda page: page.get_by_role("link", name="ENG-").first),
        "change": (f"#/change/{name}", lambda page: page.locator(".row[data-kind]").first),
    }
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program, args=FLAGS.split()).new_context()
        url = f"http://127.0.0.1:{stage.port}/"

        def load(fragment, content):
            with context.new_page() as page:
                page.goto(url + fragment, wait_until="commit")
                content(page).wait_for()

        load(f"#token={new_token(stage.state)}", pages["overview"][1])
        report("  dashboard", **{f"{what}_ms": median_ms(lambda p=p: load(*p), 3) for what, p in pages.items()})


def merge(stage, name):
    assert stage.ctl("merge", name).returncode == 0
    until("it is merged", lambda: stage.record(name).change.merged_at, timeout=300)


def moving_base(stage, name):
    """Somebody pushes to the base, and at once a change is approved, which moves the base again."""
    shell("git clone -q origin.git own; cd own; echo more >more; git add more; git commit -qm More", stage.folder)
    before = tree_cpu_s(stage.daemon)
    shell("git push -q", stage.folder / "own")
    merge_s = seconds_of(lambda: merge(stage, name))
    await_rest(stage)
    report("  the base moves twice", merge_s=merge_s, daemon_cpu_s=tree_cpu_s(stage.daemon) - before)


def restart(stage, name):
    stage.kill_daemon()
    stage.start(http=True)
    merge_s = seconds_of(lambda: merge(stage, name))
    await_rest(stage)
    report("  a restart, and a merge", merge_s=merge_s, daemon_cpu_s=tree_cpu_s(stage.daemon))


if __name__ == "__main__":
    for count in chosen_sizes(__doc__, "CHANGES", [50, 500]):
        print(f"{count} changes in review")
        with fresh_stage() as stage:
            first, second, *_, last = hand_in(stage, count)
            await_rest(stage)
            memory_mib = psutil.Process(stage.daemon.pid).memory_info().rss / 2**20
            report("  idle", percent_of_a_core=percent_of_a_core([stage.daemon], IDLE_S), daemon_mib=memory_mib)
            reads(stage, last)
            dashboard(stage, last)
            moving_base(stage, first)
            restart(stage, second)
            assert "Traceback" not in stage.output()
