"""Changes whose routes give them another base, or another way to merge."""

import pytest

from tests.e2e.test_hosts_ssh import serve  # noqa: F401 - a fixture
from tests.landing.test_daemon import review_row, state_of
from tests.support.changes import configure, submits
from tests.support.git import shell
from tests.support.stage import until


@pytest.mark.slow
def test_each_base_has_one_queue_however_it_is_named(stage, serve):  # noqa: F811
    start = "git init -qb main seed; cd seed; git commit -qm Start --allow-empty; git branch stable"
    shell(f"{start}; git clone -q --bare . ../origin.git", stage.folder)
    unnamed, named, stable = issues = [stage.linear.add(labels=labels) for labels in ([], ["main"], ["stable"])]
    submits(stage)
    verify = f"case $PWD in */.queue-*) echo $TEST_HOST $PWD $(ls) >>{stage.folder}/batches ;; esac"
    routes = [{"when": {"label": base}, "repository": {"base": base}} for base in ("main", "stable")]
    repository = {"url": str(stage.folder / "origin.git"), "verify": verify}
    configure(stage, repository, routes=routes, worker={"ssh_hosts": [serve("box").address]})
    stage.start()
    until("all wait", lambda: all(review_row(stage, issue, "symphonyctl merge") for issue in issues))
    stage.kill_daemon()
    assert not any(stage.ctl("merge", issue).returncode for issue in issues)
    stage.start()
    until("all are done", lambda: {state_of(stage, issue) for issue in issues} == {"Done"})

    batches = [line.split() for line in (stage.folder / "batches").read_text().splitlines()]
    last_of_each = {(host, workspace): files for host, workspace, *files in batches}
    assert sorted(last_of_each.values()) == [[unnamed, named], [stable]] and len(batches) <= 3
    assert {host for host, _ in last_of_each} == {"box"} and "landing step failed" not in stage.output()
    files = "git ls-tree --name-only"
    shell(
        f"[ \"$(echo $({files} main) / $({files} stable))\" = '{unnamed} {named} / {stable}' ]",
        stage.folder / "origin.git",
    )


def test_a_guarded_file_holds_a_change_whose_label_has_kept_it_from_auto(stage):
    shell("git init -qb main origin; git -C origin commit -qm Start --allow-empty", stage.folder)
    issue = stage.linear.add()
    submits(stage, first="touch CODEOWNERS")
    routes = [{"when": {"label": "careful"}, "repository": {"merge": "manual"}}]
    configure(stage, {"url": str(stage.folder / "origin"), "verify": "true", "merge": "auto"}, routes=routes)
    stage.start()
    until("it is held", lambda: review_row(stage, issue, "CODEOWNERS") and state_of(stage, issue) == "Human Review")
    stage.linear.edit(issue, labels=["careful"])
    until("it is manual", lambda: stage.record(issue).change.reason.startswith("it waits for `symphonyctl merge"))
    shell("git commit -qm Next --allow-empty", stage.folder / "origin")
    stage.let_polls_pass(5)
    stage.linear.edit(issue, labels=[])
    until("it is auto", lambda: "CODEOWNERS" in (change := stage.record(issue).change).reason or change.is_over)
    assert not (stage.folder / "origin/CODEOWNERS").exists()
