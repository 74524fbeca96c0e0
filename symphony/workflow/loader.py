"""Turns a WORKFLOW.md into settings and the source of its prompt."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from symphony.errors import WorkflowError
from symphony.issue import normalized
from symphony.workflow import front_matter, paths
from symphony.workflow.project import location
from symphony.workflow.project.checkout import accepted_text
from symphony.workflow.schema import KEYS, MAP, POSITIVE, RULES, SECTIONS
from symphony.workflow.settings import Settings, Workflow
from symphony.workflow.spelling import suggestion

__all__ = ["Workflow", "load_workflow", "parse_workflow"]

MAX_FILE_BYTES = 512 * 1024
MAX_DURATION_MS = 2_000_000_000  # the system's timers overflow a little above this
MAX_SUGGESTIONS = 50  # each takes about a millisecond to find

_STRAY_SETTINGS = re.compile(r"^tracker: *\n[ \t]+\w+:", re.MULTILINE)
_DOMAIN = re.compile(r"(?:\*{1,2}\.)?[\w-]+(?:\.[\w-]+)*", re.ASCII)
_SSH_HOST = re.compile(r"(?:\w[\w.+@-]*@)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+(?:%\w+)?\])(?::([0-9]{1,5}))?", re.ASCII)


def load_workflow(path: str) -> Workflow:
    """While a switch of branches has changed the file, this is the version from before the switch."""
    path = location.workflow_path(path)
    return parse_workflow(path, accepted_text(path, MAX_FILE_BYTES))


def parse_workflow(path: str, text: str) -> Workflow:
    if not text.strip():
        raise WorkflowError(f"{path}:1: the file is empty. Write settings and a prompt, or run `symphonyctl init`.")
    document = front_matter.split(text, path)
    if not document.fields and (stray := _STRAY_SETTINGS.search(document.body)):
        line = document.body_line + document.body.count("\n", 0, stray.start())
        raise WorkflowError(
            f"{path}:{line}: these settings are outside the front matter. "
            "Put them at the very top of the file, between two lines of just ---"
        )
    reader = _SettingsReader(path, document)
    settings = reader.read()
    ignored = tuple(f"{path}:{line}: {note}" for line, note in sorted(reader.notes))
    return Workflow(path, os.path.dirname(path), settings, document.body, document.body_line, ignored)


class _SettingsReader:
    def __init__(self, path: str, document: front_matter.Document) -> None:
        self.path = path
        self.document = document
        self.values: dict[str, Any] = {}  # by dotted name; a key that is absent takes its default
        self.flat_provider: dict[str, Any] = {}
        self.notes: list[tuple[int, str]] = []

    def read(self) -> Settings:
        for name, section in self.document.fields.items():
            if name in SECTIONS:
                self.read_section(name, section)
            else:
                self.note_unknown(name)
        self.settle_tracker()
        self.settle_durations()
        self.settle_state_limits()
        self.settle_hosts()
        self.settle_roots()
        self.settle_writable_roots()
        self.settle_sandbox_paths()
        self.settle_domains()
        sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
        for name, value in self.values.items():
            section, key = name.split(".")
            sections[section][key] = value
        return Settings(**{name: SECTIONS[name](**values) for name, values in sections.items()})

    @contextmanager
    def checking(self, name: str, *below: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            line = self.document.line(*name.split("."), *below)
            raise WorkflowError(f"{self.path}:{line}: {name} {error}.") from None

    def note(self, name: str, remark: str, *below: str) -> None:
        self.notes.append((self.document.line(*name.split("."), *below), f"{name} {remark}."))

    def note_unknown(self, *keys: str) -> None:
        name = ".".join(keys)
        hint = suggestion(name, [*SECTIONS, *KEYS]) if len(self.notes) < MAX_SUGGESTIONS else ""
        self.notes.append((self.document.line(*keys), f"the unknown key {name[:80]!r} is ignored.{hint}"))

    def lower_keys(self, name: str, entries: dict[str, Any]) -> dict[str, Any]:
        lowered = {}
        for key, value in entries.items():
            if normalized(key) in lowered:
                with self.checking(name, key):
                    raise ValueError(f"sets {key[:80]!r} twice, in different letter case. Keep one of them")
            lowered[normalized(key)] = value
        return lowered

    def read_section(self, section: str, written: Any) -> None:
        with self.checking(section):
            entries = self.lower_keys(section, MAP.apply(written))
        for key, value in entries.items():
            name = f"{section}.{key}"
            if name not in RULES:
                if section == "tracker":
                    self.flat_provider[key] = value
                else:
                    self.note_unknown(section, key)
            elif value is not None:
                with self.checking(name):
                    value = RULES[name].apply(value)
                if not isinstance(value, str) or value.strip():
                    self.values[name] = value

    def settle_tracker(self) -> None:
        values = self.values
        values["tracker.kind"] = normalized(values.get("tracker.kind", ""))
        layers = self.flat_provider, self.lower_keys("tracker.provider", values.get("tracker.provider", {}))
        values["tracker.provider"] = {key: item for layer in layers for key, item in layer.items() if item is not None}
        for name in ("tracker.active_states", "tracker.terminal_states", "codex.pass_env", "worker.ssh_hosts"):
            if name in values:
                values[name] = tuple(dict.fromkeys(filter(None, values[name])))
        if "" in values.get("tracker.required_labels", ()):
            self.note("tracker.required_labels", "has a blank label, which no issue can have, so nothing will run")

    def settle_durations(self) -> None:
        values = self.values
        if values.get("hooks.timeout_ms", 1) <= 0:
            del values["hooks.timeout_ms"]
            self.note(
                "hooks.timeout_ms", f"is not above 0, so the default of {KEYS['hooks.timeout_ms'].default} applies"
            )
        for name, value in values.items():
            if name.endswith("_ms"):
                values[name] = min(max(value, 0), MAX_DURATION_MS)
                if value > MAX_DURATION_MS:
                    self.note(name, f"is above the limit of {MAX_DURATION_MS} (23 days), which applies instead")

    def settle_state_limits(self) -> None:
        name = "agent.max_concurrent_agents_by_state"
        limits = {}
        for state, limit in self.lower_keys(name, self.values.get(name, {})).items():
            try:
                limits[state] = POSITIVE.apply(limit)
            except ValueError as error:
                self.note(name, f"ignores {state[:80]!r}, whose limit {error}", state)
        self.values[name] = limits

    def settle_hosts(self) -> None:
        hosts = self.values.get("worker.ssh_hosts", ())
        for index, host in enumerate(hosts):
            with self.checking("worker.ssh_hosts", index):
                match = _SSH_HOST.fullmatch(host) if len(host) <= 300 else None
                if not match or not 0 < int(match[1] or 22) < 65_536:
                    raise ValueError(
                        "has an entry that is not of the form [user@]name[:port]. "
                        "Put an IPv6 address in brackets, and ssh options in an ssh config file"
                    )
        with self.checking("worker.launcher"):
            if hosts and "worker.launcher" in self.values:
                raise ValueError("cannot be used together with worker.ssh_hosts. Keep one of them")

    def settle_roots(self) -> None:
        values, folder = self.values, os.path.dirname(self.path)
        # No fallback for an unset variable here: with a second state directory, every issue would run twice.
        with self.checking("state.root"):
            root = values.get("state.root")
            state = paths.absolute(root, folder) if root else location.default_state_root(self.path)
        root = values.get("workspace.root")
        if root and paths.is_unset_variable(root):
            self.note("workspace.root", f"is {root}, which is unset or empty, so the default applies")
            root = None
        with self.checking("workspace.root"):
            if values.get("worker.ssh_hosts"):
                default = f"~/.local/state/symphony/{os.path.basename(state)}/workspaces"
                workspaces = paths.with_variables(root) if root else default
            else:
                workspaces = paths.absolute(root, folder) if root else os.path.join(state, "workspaces")
        values.update({"state.root": state, "workspace.root": workspaces})

    def settle_writable_roots(self) -> None:
        name = "codex.turn_sandbox_policy"
        policy = self.values.get(name)
        if not isinstance(policy, dict) or (roots := policy.get("writableRoots")) is None:
            return
        with self.checking(name, "writableRoots"):
            if not isinstance(roots, list) or not all(isinstance(root, str) and root for root in roots):
                raise ValueError('needs a list of paths as its writableRoots. Write "~" in quotes')
            policy["writableRoots"] = [paths.with_home(paths.with_variables(root)) for root in roots]

    def settle_sandbox_paths(self) -> None:
        folder, is_remote = os.path.dirname(self.path), bool(self.values.get("worker.ssh_hosts"))
        for name in ("sandbox.writable", "sandbox.hidden", "sandbox.readable"):
            settled = []
            for index, written in enumerate(self.values.get(name, ())):
                with self.checking(name, index):
                    path = paths.literal(written)
                    settled.append(paths.on_host(path) if is_remote else paths.in_folder(path, folder))
                if name == "sandbox.hidden" and path[0] not in "~/":  # a workspace is often a clone of this folder
                    settled.append(path)
            self.values[name] = tuple(dict.fromkeys(settled))

    def settle_domains(self) -> None:
        name = "sandbox.domains"
        for index, domain in enumerate(self.values.get(name, ())):
            with self.checking(name, index):
                if len(domain) > 255 or not _DOMAIN.fullmatch(domain):
                    raise ValueError(
                        'has an entry that is not a name like pypi.org or "*.github.com". Leave out scheme, port and '
                        "path. For the whole network, set networkAccess: true in codex.turn_sandbox_policy"
                    )
