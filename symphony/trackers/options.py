"""Reads an adapter's own settings, and keeps what `symphonyctl check` should say about them."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Sequence
from urllib.parse import urlsplit

from symphony.errors import WorkflowError
from symphony.http.addresses import may_carry_secrets
from symphony.issue import Rules, normalized
from symphony.trackers.base import Finding, KeyReader
from symphony.trackers.stages import Stages
from symphony.workflow.settings import TrackerSettings
from symphony.workflow.spelling import suggestion

SHORTEST_SECRET = 8  # anything shorter is a placeholder, and redacting it would garble ordinary text
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def invalid(key: str, complaint: str) -> WorkflowError:
    return WorkflowError(f"tracker.provider.{key} {complaint}", "invalid_tracker_config")


class Options(KeyReader):
    """The keys under `tracker.provider`. One that is never asked for counts as unknown."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._known = {"task_workflow"}
        self._literal_secrets: dict[str, str] = {}
        self.secret_names: set[str] = set()
        self.secrets: list[str] = []

    def optional(self, key: str, variable: str | None = None) -> str | None:
        """The value, else that of the default `variable`. Naming a variable that gives no value is an error."""
        written = self._written(key)
        names = _variables(written)
        if all(name in os.environ for name in names) and written:
            value = _VARIABLE.sub(lambda found: os.environ[found[1] or found[2]], written).strip()
        else:
            value = os.environ.get(variable or "", "").strip()
        if names and not value:
            # An assignee that is silently dropped would put everyone's issues to work.
            wanted = next((name for name in names if not os.environ.get(name, "").strip()), names[0])
            raise WorkflowError(
                f"tracker.provider.{key} reads the environment variable {wanted}, which is "
                f"{'empty' if wanted in os.environ else 'not set'}. Export it where Symphony starts.",
                f"missing_tracker_{key}",
            )
        return value or None

    def required(self, key: str, variable: str | None = None) -> str:
        if value := self.optional(key, variable):
            return value
        fix = f"Set it in WORKFLOW.md{f', or export {variable}' if variable else ''}."
        unread = [str(name) for name in self._settings.provider if name != key and name not in self._known]
        near = difflib.get_close_matches(key, unread, 1, 0.8)
        hint = f" Is {near[0]} a misspelling of it?" if near else ""
        raise WorkflowError(f"tracker.provider.{key} is missing. {fix}{hint}", f"missing_tracker_{key}")

    def secret(self, key: str, variable: str, *also_hidden: str) -> str:
        try:
            value = self.required(key, variable)
        except WorkflowError as error:
            if error.code.startswith("missing"):
                error.code = "missing_tracker_api_key"
            raise
        if not re.fullmatch(r"(Bearer )?[!-~]+", value):
            raise invalid(key, "holds a space, a line break or a character outside ASCII. Copy the token again.")
        written = self._written(key)
        if written and not _variables(written):
            self._literal_secrets[key] = variable
        names = {variable, *also_hidden, *_variables(written)}
        self.secret_names |= names
        others = (os.environ.get(name, "").strip() for name in sorted(names))
        found = dict.fromkeys((value, value.removeprefix("Bearer "), *others))
        self.secrets += (secret for secret in found if len(secret) >= SHORTEST_SECRET)
        return value

    def address(self, key: str, default: str | None = None, variable: str | None = None) -> str:
        """An API's address, without a closing slash."""
        address = (self.optional(key, variable) or default or self.required(key, variable)).rstrip("/")
        try:
            parts = urlsplit(address)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        # The value is not shown, as it may hold a password.
        if not usable or not re.fullmatch(r"[!-~]+", address) or re.search(r"[@?#\\]", address):
            raise invalid(key, "must be an address such as https://host/path, in ASCII, with no login or query.")
        if not may_carry_secrets(address):
            raise invalid(key, f"would send the token to {parts.hostname} unencrypted. Use https://.")
        return address

    def flag(self, key: str) -> bool:
        self._known.add(key)
        value = normalized(str(self._settings.provider.get(key) or "false"))
        if value not in ("true", "false"):
            raise invalid(key, "must be true or false.")
        return value == "true"

    def accept(self, *keys: str) -> None:
        """Marks keys that another package reads."""
        self._known.update(keys)

    def rules(self, active: Sequence[str], terminal: Sequence[str]) -> Rules:
        """The workflow's rules, with these states where it names none."""
        settings = self._settings
        rules = Rules(
            frozenset(map(normalized, active if settings.active_states is None else settings.active_states)),
            frozenset(map(normalized, terminal if settings.terminal_states is None else settings.terminal_states)),
            frozenset(map(normalized, settings.required_labels)),
            frozenset(map(normalized, settings.exclude_labels)),
        )
        if both := rules.required_labels & rules.exclude_labels:
            raise WorkflowError(
                f"The label {min(both)!r} is in tracker.required_labels and in tracker.exclude_labels, so no issue "
                "could run. Take it out of one.",
                "invalid_tracker_config",
            )
        return rules

    def stages(self, rules: Rules) -> Stages:
        return Stages(self._settings, rules)

    def ignored(self) -> list[str]:
        return [f"tracker.provider.{key}: {note}" for key, note in self._unknown().items()]

    def _unknown(self) -> dict[str, str]:
        return {
            key: f"This tracker has no such setting, so it is ignored.{suggestion(str(key), self._known)}"
            for key in self._settings.provider
            if key not in self._known
        }

    def findings(self) -> list[Finding]:
        notes = self._unknown()
        for key, variable in self._literal_secrets.items():
            notes[key] = f"The secret is written in WORKFLOW.md, which agents can read. Write ${variable} instead."
        return [Finding("warning", f"tracker.provider.{key}", note) for key, note in notes.items()]

    def state_findings(self, rules: Rules, existing: Collection[str]) -> list[Finding]:
        """Compares the workflow's state names with the tracker's. A default name may be absent if another is not."""
        there, findings = set(map(normalized, existing)), []
        choices = f"It has: {', '.join(dict.fromkeys(existing))}."
        for key, written, used, level in (
            ("tracker.active_states", self._settings.active_states, rules.active_states, "error"),
            ("tracker.terminal_states", self._settings.terminal_states, rules.terminal_states, "warning"),
        ):
            for name in written or ():
                if normalized(name) not in there:
                    message = f"The tracker has no state {name!r}.{suggestion(name, existing)} {choices}"
                    findings.append(Finding(level, key, message))
            if not written and not used & there:
                findings.append(Finding(level, key, f"Name at least one of the tracker's states. {choices}"))
        return findings or [Finding("ok", "tracker states", "The active and terminal states exist.")]

    def _written(self, key: str) -> str:
        self._known.add(key)
        value = self._settings.provider.get(key)
        if isinstance(value, bool) or not isinstance(value, str | int | None):
            raise invalid(key, "must be one piece of text. Put it in quotes.")
        return "" if value is None else str(value).strip()


def _variables(text: str) -> list[str]:
    return [plain or braced for plain, braced in _VARIABLE.findall(text)]
