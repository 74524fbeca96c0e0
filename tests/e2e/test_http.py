"""The HTTP API of a real daemon."""

import socket
import threading

import requests

from tests.support.stage import PATIENCE_S, alive, until
from tests.web.fleet import WAIT, ask, decisions, request_approval, serve


class Client:
    def __init__(self, stage):
        self.url, token = serve(stage)
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers.update({"Authorization": f"Bearer {token}", "Connection": "close"})

    def get(self, path):
        reply = self.session.get(self.url + path, timeout=PATIENCE_S)
        assert reply.status_code == 200, reply.text
        return reply

    def command(self, name, status=200, **fields):
        reply = self.session.post(f"{self.url}/api/v1/-/{name}", json=fields, timeout=PATIENCE_S)
        assert reply.status_code == status, reply.text
        return reply.json()


def test_reads_and_refresh_answer_while_the_tracker_hangs(stage):
    stage.linear.add()
    stage.plan("ENG-1", [["tokens", 1000, 200], ["say", "Halfway."], WAIT])
    stage.configure(polling={"interval_ms": 600_000})
    client = Client(stage)
    until("the tokens are shown", lambda: stage.api()["codex_totals"]["total_tokens"] == 1200)

    released = threading.Event()
    stage.linear.add()
    stage.linear.fault = lambda: released.wait(PATIENCE_S) and None
    refreshed = stage.api("refresh", "POST")
    assert refreshed.keys() == {"queued", "coalesced", "requested_at", "operations"} and refreshed["queued"]
    (row,) = stage.api()["running"]
    counts = {"input_tokens": 1000, "cached_input_tokens": 0, "output_tokens": 200, "total_tokens": 1200}
    assert row["tokens"] == counts | {"cost_usd": None, "unpriced_tokens": 1200, "uncounted_turns": 0}
    assert stage.api("eng-1")["workspace"]["path"] == str(stage.workspaces / "ENG-1")
    assert client.get("/healthz").json() == {"status": "ok", "mode": "serving", "tracker": "ok"}
    metrics = client.get("/metrics").text
    assert 'symphony_tokens_total{direction="input"} 1000\n' in metrics and "ENG-1" not in metrics
    (spent,) = client.get("/api/v1/-/usage?by=issue&since=2020-01-01").json()["rows"]
    assert (spent["issue_identifier"], spent["total_tokens"]) == ("ENG-1", 1200)
    until("the message is there", lambda: "Halfway." in client.get("/api/v1/-/transcript?issue=ENG-1").text)
    released.set()
    stage.wait("turn/start", "ENG-2")


def test_controls_reach_the_agents(stage):
    for _ in range(3):
        stage.linear.add()
    stage.plan("ENG-1", [request_approval("make one"), request_approval("make two"), WAIT])
    stage.plan("ENG-2", [ask("Which region?")], [WAIT])
    stage.plan("ENG-3", [["fail", "no luck"]], [["work", "kept.txt"], WAIT])
    stage.configure(codex={"approval_policy": "on-request"}, agent={"max_retry_backoff_ms": 600_000})
    client = Client(stage)

    stage.row("running", "ENG-1")
    for verdict in ("approve", "deny"):
        (request,) = until("a request", lambda: stage.api("ENG-1")["approvals"])
        assert client.command(verdict, 409, issue="ENG-1", request="9.9")["error"]["code"] == "refused"
        client.command(verdict, issue="ENG-1", request=request["id"])
    assert decisions(stage, "ENG-1", 2) == ["accept", "decline"]

    stage.row("blocked", "ENG-2")
    client.command("say", issue="ENG-2", text="Frankfurt.")
    assert "Frankfurt." in stage.prompts("ENG-2", 2)[1]
    client.command("pause", issue="ENG-2")
    stage.row("blocked", "ENG-2")
    client.command("resume", issue="ENG-2")
    stage.wait("turn/start", "ENG-2", 3)

    stage.row("retrying", "ENG-3")
    assert "ssh_hosts" in client.command("retry", 409, issue="ENG-3", host="other")["error"]["message"]
    client.command("retry", issue="ENG-3")
    kept = stage.workspaces / "ENG-3" / "kept.txt"
    until("the retry works", kept.exists)
    stage.linear.edit("ENG-3", state="Done")
    until("the issue is put away", lambda: stage.state.issue_keys("trashed"))
    assert not kept.exists()
    client.command("restore", issue="ENG-3")
    assert kept.exists()
    client.command("restore", 409, issue="ENG-3")


def test_restart_keeps_the_port_the_token_and_the_turn_and_stop_replies_first(stage):
    stage.linear.add()
    client = Client(stage)
    pid = stage.wait("turn/start", "ENG-1")[0]["pid"]
    done = {"request": client.command("restart", 202)["request"], "error": None}
    until("the new daemon serves", lambda: stage.api().get("daemon", {}).get("restart") == done)
    assert alive(pid)
    client.command("stop", 202, drain=True)
    until("it drains", lambda: stage.api()["daemon"]["mode"] == "draining")
    assert alive(pid)
    client.command("stop", 202)
    assert stage.daemon.wait(PATIENCE_S) == 0


def test_a_port_in_use_stops_the_start(stage):
    stage.linear.add()
    with socket.create_server(("127.0.0.1", stage.port)):
        assert stage.start(http=True).wait(PATIENCE_S) == 1
    assert f"Port {stage.port} of 127.0.0.1 is in use" in stage.output()
    assert not stage.events("launch")
