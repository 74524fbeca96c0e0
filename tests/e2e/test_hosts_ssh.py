"""The daemon with agents on real OpenSSH servers."""

import socket

import pytest

from symphony.demo.model import call, say, shell
from tests.support.sshd import Sshd, kill_all
from tests.support.stage import alive, until

MOVE = "mutation($id: String!, $state: String!) { issueUpdate(id: $id, input: {stateId: $state}) { success } }"


def works_then_hands_off(stage, issue, command):
    """A model that runs one command and moves its issue to review."""
    variables = {"id": issue, "state": stage.linear.states["Backlog"]["id"]}

    def script(request):
        if request.tool_output is None:
            return shell(command, yield_time_ms=30_000)
        if "issueUpdate" not in request.tool_output:
            return call("linear_graphql", {"query": MOVE, "variables": variables})
        return say("Finished.")

    return script


@pytest.fixture
def serve(stage):
    servers = []

    def serve(name):
        passed = {key: stage.env[key] for key in ("TEST_STAGE", "CODEX_HOME") if key in stage.env}
        servers.append(Sshd(stage.folder, name, passed))
        stage.env["SYMPHONY_SSH_CONFIG"] = str(servers[-1].config)
        return servers[-1]

    yield serve
    stage.end_processes()
    for server in servers:
        server.close()


def use(stage, *servers, limit=None, **sections):
    worker = {"ssh_hosts": [server.address for server in servers], "max_concurrent_agents_per_host": limit}
    stage.configure(worker=worker, workspace={"root": "~/work spaces"}, **sections)


@pytest.fixture
def under_way(stage, serve):
    first, spare = serve("first"), serve("spare")
    issue = stage.linear.add()
    use(stage, first, spare)
    stage.start()
    stage.wait("turn/start", issue)
    return issue, first, spare


def hosts_of(stage, issue):
    return [launch["env"]["TEST_HOST"] for launch in stage.events("launch", issue)]


def wait_for_reason(stage, issue, words):
    def reasons():
        status = stage.status()
        rows = (row for name in ("queued", "retrying", "blocked") for row in status[name])
        return [row["reason"] for row in rows if row["issue_identifier"] == issue and words in row["reason"]]

    return until(f"{issue} waits because: {words}", reasons)[0]


def test_real_codex_finishes_an_issue_on_a_host(stage, model, serve):
    host = serve("far")
    issue = stage.linear.add()
    model.script = works_then_hands_off(stage, issue, 'echo "$TEST_HOST $LINEAR_API_KEY" > result')
    use(stage, host, hooks={"after_create": "echo $TEST_HOST $LINEAR_API_KEY > made", "after_run": "cp result copy"})
    stage.start()
    workspace = host.home / "work spaces" / issue
    until("the run has ended", lambda: (workspace / "copy").exists() and stage.record(issue).run.outcome)
    assert [(workspace / name).read_text() for name in ("made", "copy")] == ["far\n", "far \n"]
    assert stage.linear.issues[issue]["state"]["name"] == "Backlog"
    stage.linear.edit(issue, state="Done")
    until("the workspace is in the host's trash", lambda: list(workspace.parent.glob(".trash/**/copy")))
    assert not workspace.exists()


def test_cut_off_agent_is_gone_before_its_thread_resumes(stage, serve):
    first, spare = serve("first"), serve("spare")
    issue = stage.linear.add()
    stage.plan(issue, [["detach"], ["hold"]], [["work"], ["hold"]])
    use(stage, first, spare)
    stage.start()
    old = stage.wait("detached", issue)[0]
    # The worst case: the host does nothing about the cut, and so the run's detached command lives on.
    guards = first.guards()
    for guard in guards:
        guard.suspend()
    first.cut()
    kill_all(guards)
    assert first.address in wait_for_reason(stage, issue, "not yet proved gone: Cannot reach")
    assert alive(old["child"]) and hosts_of(stage, issue) == ["first"]
    first.start()
    stage.wait("launch", issue, 2)
    assert not alive(old["pid"]) and not alive(old["child"])
    assert stage.wait("thread/resume", issue)[0]["params"]["threadId"].startswith(f"thread-{old['pid']}-")
    assert hosts_of(stage, issue) == ["first", "first"] and stage.record(issue).run.attempt is None


def test_move_from_a_cut_off_host_waits_for_the_lease(stage, under_way):
    issue, first, spare = under_way
    first.cut()
    wait_for_reason(stage, issue, "not yet proved gone: Cannot reach")
    assert stage.ctl("retry", issue, "--host", spare.address).returncode == 0
    other = stage.linear.add()
    stage.wait("turn/start", other)
    assert (hosts_of(stage, issue), hosts_of(stage, other)) == (["first"], ["spare"])


def test_issue_waits_for_its_host_until_it_is_moved(stage, under_way):
    issue, first, spare = under_way
    stage.daemon.terminate()
    assert stage.daemon.wait(60) == 0
    first.cut()
    stage.start()
    assert f"symphonyctl retry {issue} --host" in wait_for_reason(stage, issue, f"{first.address}, which is down")
    assert [row["status"] for row in stage.status()["hosts"]] == ["down", "up"]
    with socket.create_server(("127.0.0.1", first.port)) as silent:
        silent.settimeout(60)
        with silent.accept()[0]:  # the daemon tries the host again, so the issue has a run just now
            assert "not in worker.ssh_hosts" in stage.ctl("retry", issue, "--host", "127.0.0.1:1").stderr
            moved = stage.ctl("retry", issue, "--host", spare.address)
    assert moved.returncode == 0, moved.stderr
    stage.wait("turn/start", issue, 2)
    assert hosts_of(stage, issue) == ["first", "spare"] and not stage.events("thread/resume")
    assert (first.home / "work spaces" / issue / "notes.txt").exists()


def test_host_list_applies_on_reload(stage, serve):
    first, added = serve("first"), serve("added")
    running, waiting = stage.linear.add(priority=1), stage.linear.add(priority=2)
    use(stage, first, limit=1)
    stage.start()
    agent = stage.wait("turn/start", running)[0]
    wait_for_reason(stage, waiting, "is full")
    use(stage, added, limit=1)
    stage.wait("turn/start", waiting)
    assert hosts_of(stage, waiting) == ["added"] and alive(agent["pid"])
    stage.linear.edit(running, state="Done")
    until("the dropped host is tidied", lambda: not (first.home / "work spaces" / running).exists())
    assert not alive(agent["pid"])


def test_remote_turn_survives_the_daemon(stage, serve):
    issue = stage.linear.add()
    stage.plan(issue, [["work"], ["hold", "finish"], stage.move("Backlog")])
    use(stage, serve("far"))
    stage.start()
    stage.wait("turn/start", issue)
    stage.kill_daemon()
    stage.open_gate("finish")
    assert stage.wait("turn_end", issue)[0]["status"] == "completed"
    assert stage.linear.issues[issue]["state"]["name"] == "Backlog"


def test_check_tries_every_host(stage, serve):
    first, down, last = serve("first"), serve("down"), serve("last")
    down.cut()
    use(stage, first, down, last)
    checked = stage.ctl("check")
    assert checked.returncode and f"Cannot reach {down.address}" in checked.stdout, checked.stderr
    assert sorted(hosts_of(stage, None)) == ["first", "last"]
