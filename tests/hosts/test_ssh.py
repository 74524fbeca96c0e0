import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from symphony.errors import HostUnreachable
from symphony.hosts import openssh, ssh
from tests.hosts.conftest import STAYS, alive
from tests.support.ports import free_port
from tests.support.sshd import kill_all
from tests.support.stage import until

DETACHED = f"set -m; bash -c '{STAYS}' &"


def prepend(config, line):
    config.write_text(f"{line}\n{config.read_text()}")


def test_runs_in_turn_share_one_login_from_a_long_state_path(bench, serve):
    server = serve()
    for number in range(3):
        host = bench.open(server.address, state=f"a long %d path/{'x' * 150}")
        assert bench.run(host, "echo $TEST_HOST", tag=f"{bench.tag}{number}") == ("host\n", 0)
        host.end(f"{bench.tag}{number}")
        host.close()
    assert server.logins() == 1


def test_a_burst_of_runs_trips_no_limit_of_sshd(bench, serve):
    server = serve(extra="MaxStartups 7\nMaxSessions 3")

    def start(number):
        return bench.watch(bench.spawn(bench.open(server.address), STAYS, tag=f"{bench.tag}{number:02}"))

    with ThreadPoolExecutor(14) as pool:
        agents = list(pool.map(start, range(14)))
    assert all(map(alive, agents)) and server.logins() == 14
    assert "MaxStartups" not in server.log.read_text() and "no more sessions" not in server.log.read_text()


def test_login_is_tried_again_while_others_crowd_sshd(bench, serve):
    server = serve(extra="MaxStartups 1")
    with socket.create_connection(("127.0.0.1", server.port)) as other, ThreadPoolExecutor(1) as pool:
        other.recv(100)
        asked = pool.submit(bench.open(server.address).kind, "/")
        until("sshd drops the first try", lambda: "MaxStartups" in server.log.read_text())
        other.close()
        assert asked.result() == "folder"


def test_host_that_allows_one_session_a_connection(bench, serve):
    assert bench.run(bench.open(serve(extra="MaxSessions 1").address), "echo works") == ("works\n", 0)


def test_emptied_socket_folder_cuts_nothing(bench, serve):
    host = bench.open(serve().address)
    agent = bench.watch(bench.spawn(host, STAYS, "agent"))
    shutil.rmtree(bench.folder / "state")
    assert bench.run(host, "echo works") == ("works\n", 0) and alive(agent)


@pytest.mark.parametrize("shell", list(filter(shutil.which, ["sh", "tcsh", "fish", "zsh"])))
def test_any_login_shell_however_noisy(bench, serve, shell):
    noisy = f'printf Welcome; echo warning >&2; exec {shell} -c "$SSH_ORIGINAL_COMMAND"'
    host = bench.open(serve(extra=f"ForceCommand {noisy}").address)
    assert host.resolve("relative") == f"{bench.folder}/host-home/relative"
    assert bench.spawn(host, "cat", interactive=True).communicate(b"clean\n")[0] == b"clean\n"


def test_configuration_is_used_but_cannot_send_the_environment(bench, serve, monkeypatch):
    server = serve(extra="AcceptEnv *")
    monkeypatch.setenv("TRACKER_TOKEN", "secret")
    prepend(server.config, f"HostName 127.0.0.1\nPort {server.port}\nSendEnv *_TOKEN\nSetEnv CHOSEN=yes")
    prepend(server.config, "RequestTTY force\nRemoteCommand tmux")
    host = bench.open(f"{psutil.Process().username()}@alias")
    assert bench.run(host, 'echo "$CHOSEN $TRACKER_TOKEN"') == ("yes \n", 0)


def test_script_and_variables_show_in_no_process_list(bench, serve):
    private = os.urandom(8).hex()
    bench.watch(bench.spawn(bench.open(serve().address), f"echo $$; sleep 300; : {private}", env={"A": private}))
    assert not [each for each in psutil.process_iter(["cmdline"]) if private in " ".join(each.info["cmdline"] or [])]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("StrictHostKeyChecking ask", "Host key verification failed.*accept its host key"),
        ("PubkeyAuthentication no", "Permission denied.*Set up a key"),
        ("NoSuchOption yes", "nosuchoption.*Correct the ssh configuration"),
    ],
)
def test_prompts_and_mistakes_fail_with_the_fix(bench, serve, setting, message):
    server = serve()
    prepend(server.config, setting)
    with pytest.raises(HostUnreachable, match=message):
        bench.open(server.address).kind("/")


def test_closed_port_mute_port_and_missing_client(bench, serve, monkeypatch):
    prepend(serve().config, "ConnectTimeout 1")
    with pytest.raises(HostUnreachable, match=r"Connection refused.*Check that it is up"):
        bench.open(f"127.0.0.1:{free_port()}").end(bench.tag)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(HostUnreachable, match="timed out"):
        bench.open(f"[127.0.0.1]:{mute.getsockname()[1]}").kind("/")
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(HostUnreachable, match="needs the OpenSSH client"):
        bench.open("127.0.0.1:1").kind("/")


def test_cut_connection_ends_the_run_and_is_the_hosts_fault(bench, serve):
    server = serve()
    host = bench.open(server.address)
    process = bench.spawn(host, f"{DETACHED} {STAYS}", "agent", interactive=True)
    run = [bench.watch(process), bench.watch(process)]
    server.cut()
    process.wait(30)
    for call in (lambda: host.confirm_connection(process), lambda: host.end(bench.tag)):
        with pytest.raises(HostUnreachable, match=server.address):
            call()
    until("the host ends the run by itself", lambda: not any(map(alive, run)))
    server.start()
    host.end(bench.tag)
    with pytest.raises(HostUnreachable, match="was cut"):
        bench.spawn(host, "true")


def test_killed_worker_ends_its_own_run_only(bench, serve):
    server = serve()
    worker = (
        "import sys; from symphony.hosts.ssh import SshHost; host = SshHost(sys.argv[1], sys.argv[2]);"
        "run = host.spawn(sys.argv[3], cwd='/', env={}, tag=sys.argv[4]);"
        "print(int(run.stdout.readline()), flush=True); input()"
    )
    arguments = [server.address, bench.folder / "state/ssh", DETACHED, f"dead{bench.tag}.agent"]
    with subprocess.Popen([sys.executable, "-c", worker, *arguments], stdin=-1, stdout=-1) as process:
        orphan = bench.watch(process)
        host = bench.open(server.address)
        neighbour = bench.watch(bench.spawn(host, STAYS))
        process.kill()
    until("the host ends the run by itself", lambda: not alive(orphan))
    assert alive(neighbour) and host.kind("/") == "folder"


def test_lease_holds_while_renewed_and_runs_out_in_silence(bench, serve, monkeypatch):
    monkeypatch.setattr(ssh, "SILENCE_S", 2)
    monkeypatch.setattr(ssh, "RENEW_S", 0.1)
    monkeypatch.setitem(openssh.OPTIONS, "ServerAliveInterval", "1")
    monkeypatch.setitem(openssh.OPTIONS, "ServerAliveCountMax", "1")
    kept, silenced = serve("kept"), serve("silenced")
    control = bench.watch(bench.spawn(bench.open(kept.address), STAYS, tag=f"kept{bench.tag}"))
    time.sleep(0.5)  # so that its lease, unless renewed, would run out first
    host = bench.open(silenced.address)
    process = bench.spawn(host, f"{DETACHED} {STAYS}", "agent", interactive=True)
    run = [bench.watch(process), bench.watch(process)]
    for connection in silenced.connections():
        connection.suspend()
    until("the host ends the run by itself", lambda: not any(map(alive, run)))
    process.wait(30)
    with pytest.raises(HostUnreachable):
        host.confirm_connection(process)
    assert alive(control)


def test_run_that_loses_its_guard_is_given_up_and_swept(bench, serve, monkeypatch):
    monkeypatch.setattr(ssh, "RENEW_S", 0.05)
    server = serve()
    host = bench.open(server.address)
    process = bench.spawn(host, STAYS, "agent", interactive=True)
    agent = bench.watch(process)
    kill_all(server.guards())
    process.wait(30)
    with pytest.raises(HostUnreachable):
        host.confirm_connection(process)
    assert alive(agent)
    host.end(bench.tag)
    assert not alive(agent)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_search_that_fails_is_no_proof(bench, serve):
    (bench.folder / "bin").mkdir()
    (bench.folder / "bin/grep").symlink_to(shutil.which("false"))
    server = serve(env={"PATH": f"{bench.folder}/bin:{os.defpath}"})
    with pytest.raises(HostUnreachable, match=r"may still be alive.*could not search"):
        bench.open(server.address).end(bench.tag)


def test_host_without_proc_is_searched_with_ps(bench, serve, monkeypatch):
    monkeypatch.setattr(ssh, "_GUARD", ssh._GUARD + "has_proc() { false; }\n")
    host = bench.open(serve().address)
    process = bench.spawn(host, f"env -i bash -c '{STAYS}' & {DETACHED} {STAYS}")
    run = [bench.watch(process) for _ in range(3)]
    other = bench.watch(bench.spawn(host, STAYS, tag=f"other{bench.tag}"))
    host.end(bench.tag)
    assert not any(map(alive, run)) and alive(other)


@pytest.mark.parametrize("line", ["exec /bin/sh", "read -r"])
def test_start_up_file_that_takes_over_the_session_skips_no_script(bench, serve, line):
    server = serve()
    (server.home / ".bashrc").write_text(f"export SEEN=seen\n{line}\n")
    assert bench.run(bench.open(server.address), "echo $SEEN; exit 7") == ("seen\n", 7)


def test_start_up_file_that_exits_is_named(bench, serve):
    server = serve()
    (server.home / ".bashrc").write_text("exit\n")
    with pytest.raises(HostUnreachable, match="start-up files"):
        bench.run(bench.open(server.address), "true")
