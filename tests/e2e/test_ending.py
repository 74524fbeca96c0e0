"""The server goes with the daemon, so a dashboard must be told of an orderly end before that."""

from tests.support.stage import until
from tests.web.fleet import serve


def test_a_watching_page_is_told_that_the_drain_has_finished(stage):
    serve(stage)
    assert stage.api("state?watching=1")["daemon"]["exit"] is None
    stage.state.ask_daemon("drain")
    until("it is told", lambda: stage.api("state?watching=1")["daemon"]["exit"] == "drained")
    assert stage.daemon.wait() == 0
    assert "not running: it has drained" in stage.ctl("status").stdout
