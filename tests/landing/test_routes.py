"""The queues of one repository that routes give several bases, on a real SSH host."""

from tests.e2e.test_hosts_ssh import serve  # noqa: F401 - a fixture
from tests.landing.test_daemon import review_row, state_of
from tests.support.changes import configure, submits
from tests.support.git import shell
from tests.support.stage import until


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
