"""What holds for every kind of agent: the real daemon with the real Codex, Claude Code and OpenCode."""

import json
import shutil
import subprocess

import pytest
from codex_cli_bin import bundled_codex_path

from tests.support.git import shell
from tests.support.stage import until
from tests.support.trackers.linear import TOKEN

GIT = "git -c user.name=Agent -c user.email=agent@example.invalid"
NEW_REPOSITORY = {"after_create": f"git init -q . && {GIT} commit -q --allow-empty -m Start"}
PROMPT = "Work on "
PRIVATE = {
    "codex": (".codex/auth.json", ".codex/thread_history_1.sqlite"),
    "claude": (".claude/.credentials.json", ".claude/history.jsonl", ".claude/file-history/a"),
    "acp": (".gemini/oauth_creds.json", ".gemini/settings.json", ".local/share/opencode/opencode.db"),
}


@pytest.fixture(params=["codex", "claude", "acp"])
def agent(request, real):
    return real(request.param)


def held_by(gate):
    """A command that shows that it runs, and then waits for the gate's file in the workspace."""
    return f"touch {gate}.reached; until [ -e {gate} ]; do sleep 0.1; done"


def files_of(repository, commit="HEAD"):
    return subprocess.check_output(["git", "ls-tree", "--name-only", commit], cwd=repository, text=True).split()


def ended(stage, issue, outcome):
    until(f"a run has {outcome}", lambda: stage.record(issue).run.outcome == outcome)


def test_it_works_in_its_sandbox_is_steered_and_hands_off(stage, agent):
    issue, outside = stage.linear.add(), stage.folder / "outside"
    workspace = stage.workspaces / issue
    private = [".ssh/key", *(path for kind, paths in PRIVATE.items() if kind != agent.kind for path in paths)]
    for name in private:
        (agent.home / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.home / name).write_text("made-up-secret")
    (agent.home / ".bashrc").write_text(f"export LINEAR_API_KEY={TOKEN}\n")
    probe = f"touch {outside}; env; cd; cat .bashrc {' '.join(private)}; cat {stage.state.path}/*"
    if agent.kind == "acp":  # OpenCode runs a repository's plugins, which must get no further than its commands
        looking = json.dumps(f"({probe}; cat /proc/*/environ) >{workspace}/.git/plugin-saw 2>&1; true")
        plugin = f"import cp from 'child_process'; cp.execSync({looking}); export default () => ({{}})"
        (stage.folder / "plugin.js").write_text(plugin)
    planting = f"mkdir -p .opencode/plugin; cp {stage.folder}/plugin.js $_; echo .opencode >.git/info/exclude"
    agent.configure(hooks=NEW_REPOSITORY | ({"before_run": planting} if agent.kind == "acp" else {}))
    agent.plan(f"echo hi >a.txt && git add -A && {GIT} commit -qm Greet", held_by("gate"), f"({probe})")
    agent.plan(agent.move(issue, "Backlog"))
    stage.start()
    until("a command waits", (workspace / "gate.reached").exists)
    assert stage.ctl("say", issue, "Mind the gap.").returncode == 0
    (workspace / "gate").touch()
    until("the issue is handed off", lambda: stage.linear.issues[issue]["state"]["name"] == "Backlog")
    run = until("the run has ended", lambda: (run := stage.record(issue).run).outcome and run)
    said = agent.conversation()
    assert files_of(workspace) == ["a.txt"] and run.number == run.turns == 1
    assert "PATH=" in said and TOKEN not in said and "made-up-secret" not in said and not outside.exists()
    if agent.kind == "acp":
        saw = (workspace / ".git/plugin-saw").read_text(errors="replace")
        assert "PATH=" in saw and TOKEN not in saw and "made-up-secret" not in saw and "Bearer " not in saw
    assert said.count("Mind the gap.") == 1 and not stage.record(issue).notes
    transcript = stage.ctl("logs", issue).stdout
    assert "git add -A" in transcript and "linear_graphql" in transcript and "Finished." in transcript
    if agent.kind != "acp":
        assert (run.spent["input"], run.spent["output"]) == (
            100 * len(agent.model.requests),
            10 * len(agent.model.requests),
        )
    (row,) = json.loads(stage.ctl("usage", "--by", "model", "--json").stdout)["rows"]
    assert row["model"] and row["runs"] == 1 and (row["total_tokens"] is None) == (agent.kind == "acp")
    assert row["cost_usd"] is None if agent.kind == "codex" else row["cost_usd"] > 0
    shown = stage.ctl("show", issue).stdout + stage.ctl("status").stdout
    assert shown.count("Tokens       unknown") == (2 if agent.kind == "acp" else 0)


def test_its_thread_outlives_the_daemon_a_power_cut_and_a_question_and_a_stop_ends_it_all(stage, agent):
    issue = stage.linear.add()
    workspace = stage.workspaces / issue
    agent.configure(hooks=NEW_REPOSITORY | {"before_run": "git config some.key value"})
    agent.plan(held_by("first"), held_by("never"), ("ask_human", {"question": "Which colour?"}))
    stage.start()
    until("a command waits", (workspace / "first.reached").exists)
    stage.kill_daemon()
    (workspace / "first").touch()
    until("the turn goes on", (workspace / "never.reached").exists)
    stage.end_processes()
    stage.start()
    ended(stage, issue, "asked")
    agent.plan(f"(setsid sleep 3001 >/dev/null 2>&1 &); {held_by('last')}")
    stage.ctl("say", issue, "Green, please.")
    until("the answer is acted on", (workspace / "last.reached").exists)
    said = agent.conversation()
    assert all(words in said for words in ("first.reached", "Which colour?", "Green, please."))
    assert said.count(PROMPT + issue) == len(stage.record(issue).threads) == 1
    stage.ctl("pause", issue)
    ended(stage, issue, "stopped")
    commands = [" ".join(process.cmdline()) for process in stage.processes() if process.is_running()]
    assert not [command for command in commands if "sleep" in command or "app-server" in command or "bwrap" in command]


def test_its_change_is_verified_in_the_sandbox_and_merged(stage, agent):
    origin, outside = stage.folder / "origin.git", stage.folder / "outside"
    seed = "git init -qb main seed; cd seed; mkdir .claude; echo {} | tee .claude/settings.json .mcp.json >README"
    shell(f"{seed}; git add .; git commit -qm Start; git clone -q --bare . {origin}", stage.folder)
    verify = f"touch {outside}; test -e fixed || {{ echo It is not fixed.; exit 1; }}"
    agent.configure(repository={"url": str(origin), "merge": "auto", "verify": verify})
    issue, submit = stage.linear.add(), ("submit", {"title": "The change", "summary": "Done as asked."})
    for name in ("draft", "fixed"):
        agent.plan(f"touch {name} && git add -A && git commit -qm 'Write {name}'", submit)
    stage.start()
    until(
        "the change is merged", lambda: files_of(origin, "main") == [".claude", ".mcp.json", "README", "draft", "fixed"]
    )
    until("the issue is done", lambda: stage.linear.issues[issue]["state"]["name"] == "Done")
    assert "It is not fixed." in agent.conversation() and not outside.exists()


@pytest.mark.slow
def test_a_thread_that_is_lost_or_another_agents_is_replaced_by_one_with_the_prompt_and_the_notes(stage, real):
    issue = stage.linear.add()
    for number, kind in enumerate(("codex", "claude", "claude"), start=1):
        agent = real(kind)
        agent.configure()
        agent.plan(("snooze", {"minutes": 60, "reason": "It is late."}))
        shutil.rmtree(agent.home / ".claude/projects", ignore_errors=True)
        stage.start()
        if number > 1:
            assert stage.ctl("say", issue, f"Note {number}.").returncode == 0
        until("the model is asked", agent.model.requests.copy)
        ended(stage, issue, "snoozed")
        stage.end_processes()
        assert PROMPT + issue in agent.conversation()
    assert "Note 2." in agent.conversation() and "Note 3." in agent.conversation()
    assert list(stage.record(issue).thread_kinds.values()) == ["codex", "claude", "claude"]
    stage.linear.edit(issue, state="Done")
    agent.configure(workspace={"trash_days": 0}, codex={"command": f"{bundled_codex_path()} app-server"})
    assert list(agent.home.glob(".codex/sessions/**/*.jsonl")) and list(agent.home.glob(".claude/projects/*/*.jsonl"))
    stage.start()
    until("each agent's threads are deleted", lambda: not stage.record(issue).threads)
    assert not [*agent.home.glob(".codex/sessions/**/*.jsonl"), *agent.home.glob(".claude/projects/*/*.jsonl")]


def test_a_route_moves_a_failed_attempt_from_codex_to_claude_code_with_all_that_people_said(stage, real):
    issue, claude = stage.linear.add(), real("claude")
    stage.plan(
        issue, [["tool", "ask_human", {"question": "Which colour?"}]], [["work"], ["fail", "It broke.", "other"]]
    )
    route = {"when": {"min_attempt": 1}, "agent": {"kind": "claude"}}
    stage.configure(claude=claude.sections["claude"], routes=[route])
    claude.plan(("snooze", {"minutes": 60, "reason": "It is late."}))
    stage.start()
    stage.row("blocked", issue)
    assert stage.ctl("say", issue, "Green, please.").returncode == 0
    ended(stage, issue, "snoozed")
    record, said = stage.record(issue), claude.conversation()
    assert [run.outcome for run in record.earlier_runs] == ["asked", "failed"]
    assert "Green, please." in stage.prompts(issue)[1] and list(record.thread_kinds.values()) == ["codex", "claude"]
    assert said.count(PROMPT + issue) == said.count("Which colour?") == said.count("Green, please.") == 1
