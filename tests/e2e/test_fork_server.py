import psutil

from tests.support.stage import until


def test_the_fork_server_keeps_nothing_of_a_worker_that_has_ended(stage):
    stage.plan("default", [["work"], stage.move("Human Review")])
    stage.start()

    def descriptors_after(count):
        for _ in range(count):
            stage.linear.add()
        stage.wait("eof", count=len(stage.linear.issues))
        (server,) = psutil.Process(stage.daemon.pid).children()
        until("every worker is reaped", lambda: not server.children())
        return server.num_fds()

    assert descriptors_after(6) + 2 >= descriptors_after(6)  # the last worker's two may be about to close
