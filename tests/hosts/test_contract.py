"""What every kind of host does alike."""

import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hosts.conftest import STAYS, alive

ODD = 'it\'s "a" $HOME `x` \\ *?[!] -é\n\udcff \n'
files = pytest.mark.parametrize("kind", ["local", "ssh"])  # a cluster's files are local
commands = pytest.mark.parametrize("kind", ["local", "ssh", "launcher", "slurm"])
needs_setsid = pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")


@pytest.fixture
def reopen(kind, request, bench):
    if kind == "ssh":
        address = request.getfixturevalue("serve")().address
        return lambda: bench.open(address)
    if kind == "slurm":
        launcher = request.getfixturevalue("cluster").launcher()
        return lambda: bench.open(launcher=launcher)
    return lambda: bench.open(launcher="nice -n 1" if kind == "launcher" else None)


@pytest.fixture
def host(reopen):
    return reopen()


@files
def test_paths_resolve_as_realpath_does(host, bench):
    folder = bench.folder
    (folder / ODD / "deep").mkdir(parents=True)
    (folder / "relative").symlink_to(f"{ODD}/deep")
    (folder / "absolute").symlink_to(folder / ODD)
    (folder / "dangling").symlink_to("nowhere/yet")
    for path in ("relative/..", "absolute/./new//x/", "dangling/more", "missing/../relative", "../" * 30):
        assert host.resolve(f"{folder}/{path}") == os.path.realpath(f"{folder}/{path}")
    assert host.resolve("~") == f"{folder}/host-home"
    assert host.resolve("~/a b/$(touch x)") == f"{folder}/host-home/a b/$(touch x)"
    assert host.resolve("~root/x") == os.path.realpath(os.path.expanduser("~root/x"))
    (folder / "loop").symlink_to("loop")
    assert host.kind(host.resolve(f"{folder}/loop")) == "link"


@files
def test_folders_are_made_listed_and_told_apart(host, bench):
    top = bench.folder / ODD / "top"
    assert (host.kind(str(top)), host.names(str(top))) == ("missing", [])
    host.make_folder(str(top), private=True)
    host.make_folder(str(top))
    assert (stat.S_IMODE(top.stat().st_mode), host.names(str(top))) == (0o700, [])
    (top / ODD).touch()
    (top / ".hidden").mkdir()
    (top / "-link").symlink_to(top)
    kinds = {name: host.kind(f"{top}/{name}") for name in host.names(str(top))}
    assert kinds == {ODD: "file", ".hidden": "folder", "-link": "link"}
    assert host.kind(f"{top}/{ODD}/below") == "missing"
    with pytest.raises(FileExistsError):
        host.make_folder(f"{top}/{ODD}")
    with pytest.raises(NotADirectoryError):
        host.make_folder(f"{top}/{ODD}/below")
    assert host.free_mb(f"{top}/not/yet") == pytest.approx(shutil.disk_usage(top).free >> 20, abs=2000)


@files
def test_read_gives_the_start_of_regular_files_only(host, bench):
    folder = bench.folder
    (folder / "long").write_bytes(b"\0\xff\n" * 5000)
    (folder / "empty").touch()
    os.mkfifo(folder / "pipe")
    assert os.fsencode(host.read(f"{folder}/long")) == (b"\0\xff\n" * 5000)[:4096]
    assert [host.read(f"{folder}/{name}") for name in ("empty", "pipe", "missing", ".")] == ["", None, None, None]


@files
def test_one_claim_wins(reopen, bench):
    (bench.folder / "claims").mkdir()
    path = f"{bench.folder}/claims/owner"
    with ThreadPoolExecutor(3) as pool:
        held = set(pool.map(lambda number: reopen().claim(path, f"{ODD}{number}\n"), range(3)))
    assert len(held) == 1 and held < {f"{ODD}{number}\n" for number in range(3)}
    assert os.listdir(bench.folder / "claims") == ["owner"]
    with pytest.raises(FileNotFoundError):
        reopen().claim(f"{bench.folder}/no/folder", "text")


@files
def test_move_replaces_nothing(host, bench):
    folder = bench.folder
    (folder / "taken").mkdir()
    (folder / "link").symlink_to("taken")
    with pytest.raises(FileExistsError):
        host.move(f"{folder}/link", f"{folder}/taken")
    host.move(f"{folder}/link", f"{folder}/{ODD}")
    assert os.readlink(folder / ODD) == "taken" and not os.listdir(folder / "taken")
    with pytest.raises(FileNotFoundError):
        host.move(f"{folder}/link", f"{folder}/other")


@files
def test_remove_takes_any_tree_and_nothing_outside_it(host, bench):
    folder = bench.folder
    for path in ("outside", "tree/locked/inner"):
        (folder / path).mkdir(parents=True)
    (folder / "outside/kept").touch(0o400)
    os.link(folder / "outside/kept", folder / "tree/locked/inner/shared")
    for path in ("link", "tree/locked/link"):
        (folder / path).symlink_to(folder / "outside")
    subprocess.run(["mkdir", "-p", "d/" * 1100], cwd=folder / "tree", check=True)
    for path in ("tree/locked/inner", "tree/locked"):
        (folder / path).chmod(0)
    for name in ("tree", "link", "missing"):
        host.remove(f"{folder}/{name}")
        assert not os.path.lexists(folder / name)
    assert stat.S_IMODE((folder / "outside/kept").stat().st_mode) == 0o400


@commands
def test_script_runs_after_the_profile_and_in_spite_of_it(host, bench, monkeypatch):
    monkeypatch.setenv("DAEMON_SECRET", "one")
    profile = "printf Welcome; cat; cd /; export PROFILE_SECRET=two GIVEN=wrong KEPT=kept\n"
    (bench.folder / "host-home/.bash_profile").write_text(profile)
    (bench.folder / ODD).mkdir()
    script = 'cat; [ -t 1 ] && echo terminal; printf "%s|" "$PWD" "$GIVEN" "$KEPT$DAEMON_SECRET$PROFILE_SECRET" "$#"'
    options = {"cwd": f"{bench.folder}/{ODD}", "env": {"GIVEN": ODD}, "hide": ["DAEMON_SECRET", "PROFILE_SECRET"]}
    assert bench.run(host, script, **options) == (f"{bench.folder}/{ODD}|{ODD}|kept|0|", 0)


@commands
def test_no_way_of_leaving_the_profile_skips_the_script(host, bench):
    home = bench.folder / "host-home"
    endings = ["exec /bin/sh", 'SHELL="/bin/s h" exec -l sh', "true && builtin exec sh", "eval 'exec sh'", "exit"]
    endings += ["read -r || exit 3", "logout", "return"]
    for number, ending in enumerate(endings):
        (home / f"part{number}").write_text(f"SEEN+={number}\n{ending}\nSEEN+=late\n")
    harmless = "exec 9>~/lock; echo locked >&9; SEEN+=$(exec echo sub); A=$(echo exit 1); (exit 1) || SEEN+=shell"
    profile = f"{harmless}\nfor part in ~/part?; do . $part; done\nset -e; false; set +e; exec sh\n"
    (home / ".bash_profile").write_text(profile)
    script = 'echo "$SEEN${BASH_ENV-}"; trap -p DEBUG; shopt -q login_shell'
    assert bench.run(host, script) == ("subshell01234567\n", 0)
    assert (home / "lock").read_text() == "locked\n"
    assert bench.spawn(host, "exec cat", interactive=True).communicate(b"hello", timeout=30) == (b"hello", b"")


def test_fatal_error_in_the_profile_skips_no_script(bench):
    (bench.folder / "host-home/.profile").write_text("KEPT=kept\n: ${MISSING:?}\n")
    output, status = bench.run(bench.open(), "echo $KEPT; exit 7")
    assert output.endswith("\nkept\n") and status == 7


def test_users_bash_env_is_read_after_the_profile_and_passed_on(bench, monkeypatch):
    (bench.folder / "host-home/.profile").write_text("SEEN=profile\n")
    (bench.folder / "extra").write_text("SEEN+=-extra\n")
    monkeypatch.setenv("BASH_ENV", str(bench.folder / "extra"))
    assert bench.run(bench.open(), "echo $SEEN; printenv BASH_ENV") == (f"profile-extra\n{bench.folder}/extra\n", 0)


@pytest.mark.parametrize("launcher", [None, "nice -n 1"])
@pytest.mark.parametrize("first_line", ["", ". /etc/profile"])
def test_path_is_the_users_then_the_daemons_then_the_systems(bench, monkeypatch, launcher, first_line):
    for name in ("user/cat", "daemon/cat", "daemon/ls"):
        (bench.folder / name).parent.mkdir(exist_ok=True)
        (bench.folder / name).symlink_to(shutil.which(os.path.basename(name)))
    monkeypatch.setenv("PATH", f"{bench.folder}/daemon:{os.environ['PATH']}")
    (bench.folder / "host-home/.profile").write_text(f"{first_line}\nPATH={bench.folder}/user:$PATH\n")
    found, _ = bench.run(bench.open(launcher=launcher), "command -v cat ls")
    assert found.split() == [f"{bench.folder}/user/cat", f"{bench.folder}/daemon/ls"]


@commands
def test_a_script_that_takes_no_input_gets_no_pipe_that_a_tool_would_search(host, bench):
    assert bench.run(host, "[ -p /dev/stdin ] || echo none") == ("none\n", 0)


@commands
def test_failure_keeps_its_status_and_line_and_is_not_the_hosts(host, bench):
    process = bench.spawn(host, "echo out\nno-such-program\nexit 255", env={"TEXT": "two\nlines"})
    output = process.communicate(timeout=30)[0]
    assert b"out\n" in output and b"line 2: no-such-program: command not found" in output
    assert process.returncode == 255
    host.confirm_connection(process)


@commands
def test_interactive_command_has_three_clean_pipes(host, bench):
    (bench.folder / "host-home/.bash_profile").write_text("printf Welcome; read -r\n")
    process = bench.spawn(host, "echo aside >&2; exec cat", interactive=True)
    process.stdin.write(b"first\n")
    assert process.stdout.readline() == b"first\n"
    data = b"\n~.\n" + bytes(range(256)) * 4096
    assert process.communicate(data, timeout=30) == (data, b"aside\n")
    assert process.returncode == 0


@commands
def test_command_ends_although_a_background_process_holds_its_output(host, bench):
    process = bench.spawn(host, "sleep 300 & echo $! >pid; echo done")
    assert process.wait(30) == 0
    assert process.stdout.readline() == b"done\n"
    host.end(bench.tag)


@commands
@needs_setsid
def test_another_process_ends_a_whole_run_and_no_other(reopen, bench):
    host = reopen()
    escapes = [
        f"setsid bash -c '{STAYS}' &",
        f"env -i bash -c '{STAYS}' &",
        f"env -i setsid -f bash -c '{STAYS}'",
        "bash -c 'echo $$; kill -STOP $$' &",
    ]
    process = bench.spawn(host, "\n".join([*escapes, STAYS]))
    run = [bench.watch(process) for _ in range(5)]
    other = bench.watch(bench.spawn(host, STAYS, tag=f"other{bench.tag}"))
    reopen().end(bench.tag)
    assert not any(map(alive, run)) and alive(other)
    assert process.wait(30) != 0


@commands
def test_ending_one_part_asks_first_and_spares_the_rest(host, bench):
    agent = bench.watch(bench.spawn(host, STAYS, "agent"))
    script = "trap 'echo >asked; exit' TERM; echo $$; sleep 300 & while :; do wait; done"
    hook = bench.watch(bench.spawn(host, script, "hook.slow"))
    host.end(f"{bench.tag}.hook.slow")
    assert not alive(hook) and alive(agent) and (bench.folder / "asked").exists()
    host.end(bench.tag)
    assert not alive(agent)


@commands
def test_process_that_ignores_the_request_is_killed(host, bench, monkeypatch):
    for module in ("processes", "ssh", "slurm"):
        monkeypatch.setattr(f"symphony.hosts.{module}.GRACE_S", 0)
    stubborn = bench.watch(bench.spawn(host, f"trap '' TERM; {STAYS}"))
    host.end(bench.tag)
    assert not alive(stubborn)


def test_empty_tag_is_refused(bench, monkeypatch):
    host = bench.open()
    monkeypatch.setattr(host, "_end", pytest.fail)
    with pytest.raises(ValueError, match="empty tag"):
        host.end("")
