"""The sandbox's rules, from the settings to a plain value."""

import os
import subprocess

import pytest

from symphony.errors import WorkflowError
from symphony.hosts.local import LocalHost
from symphony.workflow.loader import load_workflow
from symphony.workspaces.private_paths import PrivatePaths
from symphony.workspaces.sandbox import Grants, Network, is_within, make_sandbox
from symphony.workspaces.temp import making_temp_folder

SECRET = "made-up-secret"


class Machine:
    """A home, a project and a workspace, all named from one folder."""

    def __init__(self, folder):
        self.folder, self.host, self.workspace = folder, LocalHost(), "work/A"

    def write(self, *names, text="text"):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def load(self, front_matter=""):
        self.write("project/WORKFLOW.md", text=f"---\n{front_matter}\n---\nWork\n")
        return load_workflow(str(self.folder / "project"))

    def sandbox(self, front_matter="", **grants):
        workflow, workspace = self.load(front_matter), str(self.folder / self.workspace)
        os.makedirs(workspace, exist_ok=True)
        grants, finder = Grants(**{"writable": (workspace,), **grants}), PrivatePaths(self.host, workflow.folder)
        private = [
            *finder.of_symphony(workflow.settings, workspace),
            *finder.credentials(agent_pushes=grants.has_network),
            *finder.holding([SECRET], ["TRACKER_KEY"]),
        ]
        return make_sandbox(self.host, workflow.settings.sandbox, workspace, grants, private)

    def readable(self, sandbox, *names):
        paths = {name: os.path.realpath(self.folder / name) for name in names}
        return [
            name
            for name, path in paths.items()
            if sandbox.may_write(path) or not any(is_within(path, hidden) for hidden in sandbox.hidden)
        ]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path.resolve() / "home")})
    (tmp_path / "home").mkdir()
    return Machine(tmp_path.resolve())


def test_credentials_are_hidden_and_an_agent_that_pushes_keeps_only_those_for_a_push(machine):
    pushing = ["home/.ssh/id", "home/.netrc", "home/.git-credentials", "config/gh/hosts.yml", "home/.config/glab-cli/c"]
    others = ["home/.aws/c", "home/.gnupg/k", "home/.docker/config.json", "kube.yaml", "config/symphony/a.env"]
    pushing += ["home/.npmrc", "home/.pypirc", "home/.cargo/credentials.toml", "config/tea/config.yml"]
    others += [
        "config/gcloud/credentials.db",
        "home/.azure/tokens",
        "home/.vault-token",
        "home/.local/share/keyrings/k",
        "data/keyrings/k",
    ]
    machine.write(*pushing, *others)
    os.environ |= {"XDG_CONFIG_HOME": f"{machine.folder}/config", "KUBECONFIG": f"/none:{machine.folder}/kube.yaml"}
    os.environ["XDG_DATA_HOME"] = f"{machine.folder}/data"
    assert machine.readable(machine.sandbox(), *pushing, *others, "home/.gitconfig") == ["home/.gitconfig"]
    online = machine.sandbox(has_network=True)
    assert machine.readable(online, *pushing, *others) == pushing and online.network is Network.OPEN


def test_a_link_is_hidden_where_it_leads(machine):
    machine.write("dotfiles/aws/credentials", "dotfiles/key", "dotfiles/vimrc", "home/.ssh/config")
    links = {".aws": "../dotfiles/aws", ".ssh/id": "../../dotfiles/key", ".netrc": "/dev/null"}
    for name, target in links.items():
        (machine.folder / "home" / name).symlink_to(target)
    sandbox = machine.sandbox()
    assert machine.readable(sandbox, "dotfiles/aws/credentials", "dotfiles/key", "dotfiles/vimrc") == ["dotfiles/vimrc"]
    assert "/dev/null" not in sandbox.hidden and not any(map(os.path.islink, sandbox.hidden))


def test_only_files_that_hold_a_secret_are_hidden(machine):
    holders = ["home/.zshenv", "home/.bash_history", "home/.bashrc.d/keys", "home/lib/keys.sh", "project/.env"]
    machine.write(*holders, text="#\n" * 10_000 + f"export KEY={SECRET}")
    machine.write("home/.profile", text="export TRACKER_KEY=an-older-one")
    machine.write("home/.bashrc", text='[ -f ~/lib/keys.sh ] && . "$HOME/lib/keys.sh"; source ~/.bashrc')
    machine.write("project/README.md", text="Set TRACKER_KEY=yours")
    os.mkfifo(machine.folder / "project/pipe")
    plain = ["home/.bashrc", "project/README.md", "project/WORKFLOW.md"]
    assert machine.readable(machine.sandbox(), *holders, "home/.profile", *plain) == plain


def test_no_mask_lies_in_another_or_would_create_a_file(machine):
    machine.workspace = "home/.local/state/symphony/x/workspaces/A"
    sandbox = machine.sandbox("sandbox: {writable: ['~']}")
    assert [path for path in sandbox.hidden if is_within(path, str(machine.folder))] == [
        f"{machine.folder}/home/.local/state/symphony"
    ]


def test_a_root_that_holds_much_else_loses_only_its_workspaces(machine):
    machine.workspace = "home/A"
    machine.write("home/.owners/A", "home/.owners/B", "home/B/plan", "home/.trash/C/plan", "home/bin/tool")
    names = ["home/A/file", "home/bin/tool", "home/B/plan", "home/.trash/C/plan"]
    assert machine.readable(machine.sandbox("workspace: {root: '~'}"), *names) == names[:2]


def test_the_deepest_rule_wins(machine):
    shown = ["home/.ssh/known_hosts", "home/.aws/credentials", "work/mirror/HEAD"]
    hidden = ["home/.ssh/id", "work/B/plan", "project/notes", "work/A/notes", "home/.kube/config"]
    machine.write(*shown, *hidden)
    settings = "sandbox: {readable: ['~', ~/.aws, ~/.ssh/known_hosts], hidden: [notes], writable: [~/.cache/pip]}"
    sandbox = machine.sandbox(settings, readable=(f"{machine.folder}/work/mirror",))
    assert machine.readable(sandbox, *shown, *hidden) == shown
    assert sandbox.may_write(f"{machine.folder}/home/.cache/pip/x") and (machine.folder / "home/.cache/pip").is_dir()
    assert not sandbox.may_write(f"{machine.folder}/work/mirror")


def test_a_read_only_agent_reads_its_workspace_and_writes_nothing(machine):
    machine.write("work/A/file", "work/B/file")
    sandbox = machine.sandbox("sandbox: {writable: [~/cache]}", writable=())
    assert machine.readable(sandbox, "work/A/file", "work/B/file") == ["work/A/file"] and not sandbox.writable


def test_domains_narrow_an_open_network(machine):
    sandbox = machine.sandbox("sandbox: {domains: [pypi.org, '*.github.com']}", has_network=True)
    assert (sandbox.network, sandbox.domains) == (Network.PRIVATE, ("pypi.org", "*.github.com"))


def test_an_ssh_host_resolves_paths_itself(machine):
    settings = machine.load("worker: {ssh_hosts: [box]}\nsandbox: {writable: [~/a, b, /c]}").settings
    assert settings.sandbox.writable == ("~/a", "~/b", "/c")


@pytest.mark.parametrize(
    "typed, cause",
    [
        ("hidden: [~]", "in quotes"),
        ("hidden: [~/*.pem]", "pattern"),
        ("readable: [$UNSET/x]", r"\$UNSET"),
        ("domains: ['https://pypi.org']", "Leave out scheme"),
        ("domains: ['*']", "networkAccess"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(machine, typed, cause):
    with pytest.raises(WorkflowError, match=rf":3: sandbox\..*{cause}"):
        machine.load(f"sandbox:\n  {typed}")


def test_a_temp_folder_behind_a_link_is_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    script = making_temp_folder(LocalHost(), f"{tmp_path}/link/run") + "echo started"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert not done.stdout and "this user owns" in done.stderr
