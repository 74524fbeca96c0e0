"""Puts a first WORKFLOW.md together."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from importlib import resources

import yaml

from symphony.cli.starter.checkout import LandingRemote, UserCheckout
from symphony.cli.starter.toolchains import Commands, propose
from symphony.forges.location import TOKEN_VARIABLES
from symphony.trackers.registry import starter_settings

INSTALL_TIMEOUT_MS = 900_000

_TO_REVIEW = "to the {0} for review, such as In Review. If there is no such {0}, call `ask_human`"
_UNLABEL = "take the label `symphony` off it, and leave it open"
_REPOS_PATH = "API path: /repos/{{ issue.native_ref.repo }}/issues/{{ issue.native_ref.number }}"
# The agent's tool, the line that tells it how the tool names the issue, and how it ends its work with no repository.
_WORDING = {
    "local": ("board", "", "move it to the state Human Review"),
    "linear": ("linear_graphql", "Linear id: {{ issue.id }}", f"move it {_TO_REVIEW.format('state')}"),
    "github": ("github_api", _REPOS_PATH, _UNLABEL),
    "gitlab": (
        "gitlab_api",
        "API path: /projects/{{ issue.native_ref.project_id }}/issues/{{ issue.native_ref.iid }}",
        _UNLABEL,
    ),
    "gitea": ("gitea_api", _REPOS_PATH, _UNLABEL),
    "jira": ("jira_rest", "Jira key: {{ issue.identifier }}", f"transition it {_TO_REVIEW.format('status')}"),
    "asana": (
        "asana_api",
        "Asana task {{ issue.native_ref.task_gid }}, in project {{ issue.native_ref.project_gid }}",
        f"move it {_TO_REVIEW.format('section')}",
    ),
}
_SUBMIT = """\
5. Commit, and call `submit`. Its summary is what the reviewer reads: what changed, which commands you ran to verify
   it, and what is left or could not be tried."""
_HAND_OFF = """\
5. Comment on the issue: what changed, which commands you ran to verify it, and what is left or could not be tried.
6. Hand the issue off: {}. Until then you are asked to continue."""
_NO_NETWORK = """\
# An agent's commands reach no network. To let them reach a few hosts:
# sandbox:
#   domains: [docs.example.com]"""
_NO_REPOSITORY = """\
# With this, each issue gets a checkout and a branch, and its change is reviewed and merged. See docs/landing.md.
# The prompt's last steps must then say to commit and call `submit`.
# repository:
#   url: git@github.com:team/app.git"""


@dataclass(frozen=True)
class Draft:
    """A WORKFLOW.md, and what its user should know."""

    text: str
    notes: list[str]
    variables: list[str]  # those that must be exported
    labels: list[str]  # those without which no issue runs
    has_commands: bool  # guessed ones, which are worth a trial


def draft(folder: str, tracker_kind: str, agent_kind: str | None, acp_command: str) -> Draft:
    checkout, tracker = UserCheckout(folder), starter_settings(tracker_kind)
    tool, reference, hand_off = _WORDING[tracker_kind]
    if checkout.exists:
        origin, commands = checkout.origin(tracker_kind), propose(checkout)
        tracker, repository = _on_forge(tracker, tracker_kind, origin), _repository(origin, commands)
        notes, ending = _notes(checkout, origin, commands), _SUBMIT
        has_commands = bool(commands.install or commands.test)
        tokens = TOKEN_VARIABLES[origin.forge.kind][:1] if origin.forge else ()
    else:
        repository, ending, tokens, has_commands = _NO_REPOSITORY, _HAND_OFF.format(hand_off), (), False
        notes = ["It is in no git repository, so workspaces start empty and nothing is merged. Set repository.url."]
    agent = ["agent:", *([f"  kind: {agent_kind}"] if agent_kind else []), "  max_concurrent_agents: 3"]
    if agent_kind == "acp":
        agent += ["acp:", f"  {_line('command', acp_command)}  # any program that speaks the Agent Client Protocol"]
    else:
        agent.append(_NO_NETWORK)
    parts = {"TRACKER": tracker.rstrip("\n"), "REPOSITORY": repository, "AGENT": "\n".join(agent)}
    parts |= {"TOOL": tool, "REFERENCE": reference, "ENDING": ending}
    template = resources.files("symphony.cli").joinpath("templates/workflow.md").read_text("utf-8")
    text = re.sub(r"@([A-Z]+)@", lambda found: parts[found[1]], template)
    variables = list(dict.fromkeys([*re.findall(r"\$(\w+)", tracker), *tokens]))
    return Draft(text, notes, variables, yaml.safe_load(tracker)["tracker"].get("required_labels", []), has_commands)


def _on_forge(tracker: str, kind: str, origin: LandingRemote) -> str:
    """Fills in the tracker's address and project, if the issues are where the code is."""
    if not origin.forge or origin.forge.kind != kind:
        return tracker
    key = "project_path" if kind == "gitlab" else "repo"
    lines = f"    {_line('api_url', origin.forge.api_url)}\n    {_line(key, origin.forge.project)}\n"
    return re.sub(r"(?m)^    (api_url|repo|project_path): .*\n", "", tracker).replace(
        "  provider:\n", f"  provider:\n{lines}"
    )


def _repository(origin: LandingRemote, commands: Commands) -> str:
    lines = [_line("url", origin.url), _line("base", origin.base) if origin.base else "# base: main"]
    if origin.forge:
        lines += [f"forge: {origin.forge.kind}", _line("api_url", origin.forge.api_url)]
    elif origin.is_remote:
        lines.append("forge: none  # a merge is a push to the base. For pull requests: github, gitlab or gitea")
    lines.append("# It must pass, in the sandbox and with no network, before a change is published or merged.")
    lines.append(_line("verify", commands.test) if commands.test else "# verify: make test")
    lines.append("merge: manual  # when you say so. Or `approved`, or `auto` as soon as all is green")
    block = ["repository:", *(f"  {line}" for line in lines)]
    hooks = ["hooks:", "  # It runs once in each new workspace, outside the sandbox and with the network."]
    hooks += ["  after_create: |", *(f"    {line}" for line in ("set -e", *(commands.install or ["make setup"])))]
    hooks.append(f"  timeout_ms: {INSTALL_TIMEOUT_MS}")
    return "\n".join([*block, textwrap.indent("\n".join(hooks), "" if commands.install else "# ")])


def _notes(checkout: UserCheckout, origin: LandingRemote, commands: Commands) -> list[str]:
    base = origin.base or "the default branch"
    if origin.forge:
        notes = [f"Changes become pull requests for {base} of {origin.forge.project}, on {origin.forge.kind}."]
    else:
        notes = [f"Changes are merged into {base} of {origin.url if origin.is_remote else 'this repository'}."]
    if not checkout.has_commits:
        notes.append("The repository has no commit yet. Make one before you start.")
    if missing := commands.missing_programs:
        notes.append(f"Not on PATH, and needed below: {', '.join(missing)}.")
    if commands.install:
        notes.append("These install the dependencies in each workspace. Correct hooks.after_create if they do not:")
        notes += (f"  {line}" for line in commands.install)
    notes += commands.caveats
    if commands.test:
        return [*notes, "This tests each change. Correct repository.verify if it does not:", f"  {commands.test}"]
    return [*notes, "No tests were found. Set repository.verify to the command that runs them."]


def _line(key: str, value: str) -> str:
    """Quoted only where YAML needs it."""
    return yaml.safe_dump({key: value}, width=2**20, allow_unicode=True).rstrip("\n")
