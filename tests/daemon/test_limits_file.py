import dataclasses

import pytest

from symphony.agents.accounts import account_of
from symphony.cli.caps_check import shared_limit_findings
from symphony.daemon.sharing.limits_file import LimitsFile
from symphony.workflow.limits import SharedLimits
from symphony.workflow.settings import AgentSettings, CodexSettings, Settings, WorkerSettings

THREE = SharedLimits(max_concurrent_agents=3)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "limits.yaml").write_text("max_concurrent_agents: 3\n")
    return path


@pytest.mark.parametrize(
    "text, problem",
    [
        ("max_concurrent_agents: [", "limits.yaml:"),
        ("max_concurrent_agent: 9", "limits.yaml:1: max_concurrent_agent is no shared limit"),
        ("# money\nmax_usd_per_day: $5", "limits.yaml:2: max_usd_per_day must be an amount of dollars"),
        ("max_concurrent_agents: 0", "1 or more"),
        ("- 3", "limits.yaml:1"),
        ("", "is empty"),
        (" \n", "is empty"),
        ("max_concurrent_agents:", "has no value"),
        (None, "cannot be read"),
    ],
)
def test_a_broken_file_lifts_nothing_and_is_reported_once_it_stays_so(path, text, problem):
    (file := LimitsFile(str(path))).check(0)
    path.unlink()
    path.symlink_to("nowhere") if text is None else path.write_text(text)
    file.check(10)
    assert (file.limits, file.problem) == (THREE, None)
    file.check(12)
    assert file.limits == THREE and problem in file.problem


def test_only_a_deletion_that_lasts_lifts_the_limits(path):
    (file := LimitsFile(str(path))).check(0)
    path.unlink()
    file.check(10)
    assert file.limits == THREE
    path.write_text("max_usd_per_day: 2.5")
    file.check(10.1)
    assert file.limits == SharedLimits(max_usd_per_day=2.5)
    path.unlink()
    file.check(20), file.check(22)
    assert not file.exists


def test_check_warns_of_a_file_that_is_named_yml(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "symphony").mkdir()
    assert not list(shared_limit_findings())
    (tmp_path / "symphony/limits.yml").write_text("max_usd_per_day: 5")
    assert [finding.level for finding in shared_limit_findings()] == ["warning"]


def test_an_account_is_an_agents_kind_and_login(monkeypatch):
    def with_command(command):
        return account_of(Settings(codex=CodexSettings(command=command)))

    usual = account_of(Settings())
    assert with_command("/usr/bin/codex -c model=other app-server") == usual
    others = [
        with_command("CODEX_HOME=~/work codex app-server"),
        with_command("codex --profile azure app-server"),
        with_command("./as-team.sh app-server"),
        account_of(dataclasses.replace(Settings(), agent=AgentSettings(kind="claude"))),
        account_of(Settings(worker=WorkerSettings(("far",)))),
    ]
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    assert len({usual, *others, account_of(Settings())}) == 7
