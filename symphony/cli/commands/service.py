"""`symphonyctl service`: a systemd user unit for one workflow."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from importlib import resources

import click

from symphony.agents.registry import LOGIN_VARIABLES
from symphony.cli.output import terminal
from symphony.cli.project import Project, pass_project
from symphony.errors import Refused, SymphonyError
from symphony.forges.repository import Repositories
from symphony.journal import durable
from symphony.workflow.project.location import default_state_root, state_home

LINGER_FOLDER = "/var/lib/systemd/linger"
BOOTED_MARK = "/run/systemd/system"
# Without XDG_CONFIG_HOME, the service would not find limits.yaml, and so would spend past it.
_PATH_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "SYMPHONY_SSH_CONFIG")
_SET_FOR_A_SERVICE = {"HOME", "USER", "LOGNAME", "SHELL", "PWD", "XDG_RUNTIME_DIR"}
# Each may hold a password, so none goes into the unit.
_NETWORK_VARIABLES = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


@click.command()
@click.option("--install", is_flag=True, help="Write it among your user units, instead of printing it.")
@pass_project
def service(project: Project, install: bool) -> None:
    """Prints or installs a systemd user unit that keeps this workflow running."""
    path, environment = project.workflow.path, _carried_environment()
    name, text = unit_name(path), unit_text(path, os.path.dirname(os.path.realpath(sys.argv[0])), environment)
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    if install:
        folder = os.path.join(config, "systemd", "user")
        durable.make_folder(folder)
        durable.replace_file(f"{folder}/{name}.service", text.encode())
        terminal.echo(f"Wrote {folder}/{name}.service. Start it with:")
        terminal.echo(f"  systemctl --user daemon-reload\n  systemctl --user enable --now {name}")
    else:
        terminal.echo(text.rstrip("\n"))
    if wanted := sorted(_variables_in_use(project) - environment.keys()):
        terminal.remark(
            f"A service does not get this shell's variables. Put {', '.join(wanted)} in {config}/symphony/{name}.env, "
            "one NAME=value a line, and give that file mode 600."
        )
    for warning in _warnings(project):
        terminal.remark(warning)


def unit_name(workflow: str) -> str:
    return "symphony-" + re.sub(r"[^A-Za-z0-9_-]", "_", os.path.basename(default_state_root(workflow)))


def unit_text(workflow: str, programs: str, environment: Mapping[str, str]) -> str:
    """`programs` is the folder of symphony and symphonyctl."""
    if re.search(r"""["'\\]""", programs):
        raise Refused(f"systemd runs no program from {programs}. Install Symphony in a path without quotes or \\.")
    # Variables are expanded in a command's arguments, and nowhere else.
    argument = _quoted(workflow).replace("$", "$$")
    template = resources.files("symphony.cli").joinpath("templates/symphony.service").read_text("utf-8")
    return template.format(
        name=unit_name(workflow),
        description=_quoted(workflow),
        start=f"{_quoted(f'{programs}/symphony')} {argument}",
        reload=f"{_quoted(f'{programs}/symphonyctl')} restart --workflow {argument}",
        environment="\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
    )


def _quoted(word: str) -> str:
    """One word of a unit file, in which % starts a specifier and a backslash an escape."""
    if re.fullmatch(r"[\w/.:=+@-]+", word, re.ASCII):
        return word
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + "".join(map(_legible, escaped)) + '"'


def _legible(character: str) -> str:
    return character if character.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))


def _carried_environment() -> dict[str, str]:
    # A workflow that has yet to run gets its state where this shell would put it.
    carried = {"PATH": os.environ.get("PATH", os.defpath), "XDG_STATE_HOME": os.path.dirname(state_home())}
    return carried | {name: os.path.abspath(os.environ[name]) for name in _PATH_VARIABLES if os.environ.get(name)}


def _variables_in_use(project: Project) -> set[str]:
    """Those that the workflow's tracker needs, and those of this shell that its settings may depend on."""
    workflow = project.workflow
    with open(workflow.path, encoding="utf-8", errors="replace") as file:
        settings = "".join(file.readlines()[: workflow.prompt_line - 1])
    names = {*_variables(settings), *workflow.settings.codex.pass_env, *_NETWORK_VARIABLES, *LOGIN_VARIABLES}
    with contextlib.suppress(SymphonyError):
        names |= Repositories(workflow.settings, workflow.folder, project.tracker).logins.secret_names
    needed = _variables(repr(dict(workflow.settings.tracker.provider)))
    return ((names & os.environ.keys()) | set(needed)) - _SET_FOR_A_SERVICE


def _variables(text: str) -> list[str]:
    return re.findall(r"\$\{?([A-Za-z_]\w*)", text, re.ASCII)


def _warnings(project: Project) -> Iterator[str]:
    if not os.path.isdir(BOOTED_MARK):
        yield f"systemd does not run on this machine. Use `symphony --detach {shlex.quote(project.path)}` instead."
    elif not os.path.exists(f"{LINGER_FOLDER}/{pwd.getpwuid(os.getuid()).pw_name}"):
        yield "Lingering is off, so the service ends when you log out. Turn it on with `loginctl enable-linger`."
    if project.state.has_daemon():
        yield "A daemon runs this workflow now. Unless it is this service, first run `symphonyctl stop --drain`."
