import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from symphony.cli.commands import service
from symphony.cli.ctl import main
from symphony.errors import Refused
from tests.cli.running import run
from tests.support.stage import PROGRAMS
from tests.support.trackers.linear import TOKEN

EXAMPLE = Path(__file__).parents[2] / "etc/systemd/symphony.service"


def test_the_example_is_what_the_command_makes():
    environment = {
        "PATH": "/home/me/.local/bin:/usr/local/bin:/usr/bin:/bin",
        "XDG_STATE_HOME": "/home/me/.local/state",
    }
    made = service.unit_text("/home/me/project/WORKFLOW.md", "/home/me/.local/share/symphony/venv/bin", environment)
    assert EXAMPLE.read_text() == made


def test_install_writes_the_printed_unit_and_no_secret(stage):
    printed = run(stage, "service")
    run(stage, "service", "--install")
    (unit,) = (stage.folder / "home/.config/systemd/user").iterdir()
    assert unit.read_text() == printed.stdout
    assert f"ExecStart={PROGRAMS.resolve()}/symphony " in printed.stdout
    assert "LINEAR_API_KEY" in printed.stderr and f".config/symphony/{unit.stem}.env" in printed.stderr
    assert TOKEN not in printed.stdout + printed.stderr
    assert not (stage.folder / "home/.config/symphony").exists()


def test_the_service_finds_this_shell_s_limits_and_logins(stage):
    folders = {name: str(stage.folder / name) for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR")}
    stage.env |= folders | {"ANTHROPIC_API_KEY": "made-up"}
    printed = run(stage, "service")
    assert all(f"{name}={path}" in printed.stdout for name, path in folders.items())
    assert "ANTHROPIC_API_KEY" in printed.stderr and "made-up" not in printed.stdout + printed.stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs the package systemd")
def test_systemd_reads_awkward_paths_as_they_are(tmp_path):
    programs, workflow = tmp_path / "my 100% bin", '/srv/a b/50%h/"é"\\/WORKFLOW.md'
    programs.mkdir()
    for name in ("symphony", "symphonyctl"):
        (programs / name).symlink_to(PROGRAMS / name)
    unit = tmp_path / f"{service.unit_name(workflow)}.service"
    unit.write_text(service.unit_text(workflow, str(programs), {"PATH": "/a b:/%h:/$c"}), encoding="utf-8")

    def verify(level):
        environment = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        command = [shutil.which("systemd-analyze"), "--user", "--man=no", "verify", unit]
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True)

    assert unit.name not in verify("info").stderr
    dump = verify("debug").stdout
    assert f'Command Line: "{programs}/symphony" "/srv/a b/50%h/\\"é\\"\\\\/WORKFLOW.md"' in dump
    for setting in ("Environment: PATH=/a b:/%h:/$c", "KillMode: process", "RestartKillSignal: SIGUSR1"):
        assert setting in dump


def test_a_dollar_or_a_line_break_stays_part_of_the_path():
    assert '\nExecStart=/bin/symphony "/$$x\\x0ay/W.md"\n' in service.unit_text("/$x\ny/W.md", "/bin", {})
    with pytest.raises(Refused, match="without quotes"):
        service.unit_text("/W.md", "/it's", {})


def test_it_says_what_would_end_the_service(tmp_path, monkeypatch):
    (tmp_path / "WORKFLOW.md").write_text("Work.")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(service, "LINGER_FOLDER", str(tmp_path))
    monkeypatch.setattr(service, "BOOTED_MARK", str(tmp_path / "booted"))

    def output():
        return CliRunner().invoke(main, ["service", "--workflow", str(tmp_path)], catch_exceptions=False).output

    assert "symphony --detach" in output()
    (tmp_path / "booted").mkdir()
    assert "Lingering is off" in output()
    (tmp_path / pwd.getpwuid(os.getuid()).pw_name).touch()
    assert "Lingering" not in output()
