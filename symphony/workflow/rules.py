"""What a setting accepts. A field of the settings classes names one of these rules beside its type."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from symphony.issue import normalized
from symphony.workflow import paths

if TYPE_CHECKING:
    from symphony.workflow.keys import Key

MAX_DURATION_MS = 2_000_000_000  # the system's timers overflow a little above this

_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_DOMAIN = re.compile(r"(?:\*{1,2}\.)?[\w-]+(?:\.[\w-]+)*", re.ASCII)
_SSH_HOST = re.compile(r"(?:\w[\w.+@-]*@)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+(?:%\w+)?\])(?::([0-9]{1,5}))?", re.ASCII)
_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_POLICY_KEYS = {
    key.lower(): key for key in ("type", "writableRoots", "networkAccess", "excludeSlashTmp", "excludeTmpdirEnvVar")
}

Step = Callable[[Any, "Key"], Any]


class Rule:
    """How a written value becomes a setting: `prepare`, pydantic's check of the type and `bounds`, then `steps`.

    A step returns the value, or None for the default, or raises a ValueError that finishes "KEY ...".
    """

    def __init__(self, expectation: str, prepare: Callable[[Any], Any], *steps: Step, **bounds: Any) -> None:
        self.expectation, self.prepare, self.steps, self.bounds = expectation, prepare, steps, bounds

    def then(self, step: Step) -> Rule:
        return Rule(self.expectation, self.prepare, *self.steps, step, **self.bounds)


def _as_text(value: Any) -> Any:
    """The reader makes a number only of text that prints the same, so this gives back what was typed."""
    if isinstance(value, str) and _NO_TEXT.search(value):
        raise ValueError
    return str(value).lower() if isinstance(value, int | float) else value


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value := _as_text(value), str) else value


def _as_names(value: Any) -> Any:
    if isinstance(value := _as_text(value), str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return ["" if name is None else _trimmed(name) for name in value] if isinstance(value, list) else value


def _as_policy(policy: Any) -> Any:
    if isinstance(policy, str):
        return _trimmed(policy) or False  # which is neither a name nor a map
    return _in_codex_spelling(policy)


def _in_codex_spelling(policy: Any) -> Any:
    """Codex takes only true and false, and drops a key in another letter case without a word."""
    if isinstance(policy, dict):
        return {_POLICY_KEYS.get(key.lower(), key): _in_codex_spelling(value) for key, value in policy.items()}
    return _SWITCHES.get(policy.lower(), policy) if isinstance(policy, str) else policy


def _timer_range(duration_ms: int, key: Key) -> int:
    if duration_ms > MAX_DURATION_MS:
        key.note(f"is above the limit of {MAX_DURATION_MS} (23 days), which applies instead")
    return min(max(duration_ms, 0), MAX_DURATION_MS)


def _default_unless_positive(number: int, key: Key) -> int | None:
    if number <= 0:
        key.note(f"is not above 0, so the default of {key.default} applies")
    return number if number > 0 else None


def _limits_by_state(written: dict[str, Any], key: Key) -> dict[str, int]:
    limits = {}
    for state, limit in key.in_lower_case(written).items():
        try:
            limits[state] = key.validated(int, POSITIVE, limit)
        except ValueError as error:
            key.note(f"ignores {state[:80]!r}, whose limit {error}", state)
    return limits


def _labels(labels: tuple[str, ...], key: Key) -> tuple[str, ...]:
    if "" in labels:
        key.note("has a blank label, which no issue can have, so nothing will run")
    return labels


def _ssh_hosts(hosts: tuple[str, ...], key: Key) -> tuple[str, ...]:
    for index, host in enumerate(hosts):
        match = _SSH_HOST.fullmatch(host) if len(host) <= 300 else None
        if not match or not 0 < int(match[1] or 22) < 65_536:
            fix = "Put an IPv6 address in brackets, and ssh options in an ssh config file"
            raise key.error(f"has an entry that is not of the form [user@]name[:port]. {fix}", index)
    return hosts


def _domains(domains: tuple[str, ...], key: Key) -> tuple[str, ...]:
    for index, domain in enumerate(domains):
        if len(domain) > 255 or not _DOMAIN.fullmatch(domain):
            raise key.error(
                'has an entry that is not a name like pypi.org or "*.github.com". Leave out scheme, port and '
                "path. For the whole network, set networkAccess: true in codex.turn_sandbox_policy",
                index,
            )
    return domains


def _workspace_root(root: str, key: Key) -> str | None:
    if paths.is_unset_variable(root):
        key.note(f"is {root}, which is unset or empty, so the default applies")
        return None
    return paths.with_variables(root) if key.is_remote else paths.absolute(root, key.folder)


def _repository_url(written: str, key: Key) -> str:
    url = paths.with_variables(written) if written.startswith("$") else written
    is_path = ":" not in url.partition("/")[0]  # as git tells a path from `https://host` and `host:path`
    return paths.absolute(url, key.folder) if is_path else url


def _writable_roots(policy: Any, key: Key) -> Any:
    if not isinstance(policy, dict) or (roots := policy.get("writableRoots")) is None:
        return policy
    with key.checking("writableRoots"):
        if not isinstance(roots, list) or not all(isinstance(root, str) and root for root in roots):
            raise ValueError('needs a list of paths as its writableRoots. Write "~" in quotes')
        return policy | {"writableRoots": [paths.with_home(paths.with_variables(root)) for root in roots]}


def _sandbox_paths(written: tuple[str, ...], key: Key, *, keeps_relative: bool = False) -> tuple[str, ...]:
    found = []
    for index, entry in enumerate(written):
        with key.checking(index):
            path = paths.literal(entry)
            found.append(paths.on_host(path) if key.is_remote else paths.in_folder(path, key.folder))
        if keeps_relative and path[0] not in "~/":
            found.append(path)
    return tuple(dict.fromkeys(found))


def whole_number(expectation: str, least: int = -(10**18), most: int = 10**18) -> Rule:
    return Rule(expectation, _as_text, ge=least, le=most)  # as text, `true` is no number


def one_of(*names: str, **aliases: str) -> Rule:
    def choose(written: str, key: Key) -> str | None:
        name = normalized(written)
        if name and (name := aliases.get(name.replace("-", "_"), name)) not in names:
            raise ValueError(f"must be one of: {', '.join(names)}")
        return name or None

    return TEXT.then(choose)


def overrides(section: type, *allowed: str) -> Rule:
    """Only those keys of a section that are written, for `dataclasses.replace` to lay over it."""

    def read(written: Any, key: Key) -> dict[str, Any]:
        values = key.read_keys(section, written)
        if allowed and (others := values.keys() - allowed):
            raise key.error(f"cannot set {min(others)}, which is for all issues. It can set: {', '.join(allowed)}")
        return values

    return MAP.then(read)


def prices(price: type) -> Rule:
    def read(written: dict[str, Any], key: Key) -> dict[str, Any]:
        table = {}
        for model, entry in key.in_lower_case(written).items():
            rates = key.below(model).read_keys(price, entry)
            if not rates.keys() >= {"input", "output"}:
                raise key.below(model).error("needs input and output, in dollars for a million tokens")
            table[model] = price(**{"cached_input": rates["input"]} | rates)
        return table

    return MAP.then(read)


INTEGER = whole_number("a whole number, in plain digits")
COUNT = whole_number("a whole number of 0 or more, in plain digits", 0)
POSITIVE = whole_number("a whole number of 1 or more, in plain digits", 1)
DOLLARS = Rule("an amount of dollars, such as 20 or 0.25, with no $ sign", _as_text, ge=0, le=10**9)
NUMBERS = Rule("a whole number, or a list of them", _as_names)
DURATION = POSITIVE.then(_timer_range)
DURATION_OR_OFF = INTEGER.then(_timer_range)
DURATION_OR_DEFAULT = INTEGER.then(_default_unless_positive).then(_timer_range)

TEXT = Rule("text", _trimmed)
FILLED_TEXT = Rule("text that is not empty", _trimmed, min_length=1)
LOWER_CASE_TEXT = TEXT.then(lambda text, _: normalized(text))
SCRIPT = Rule("one shell script. For several lines, write | after the colon", lambda v: "" if v == [] else _as_text(v))
# No fallback for an unset variable here: with a second state directory, every issue would run twice.
STATE_ROOT = TEXT.then(lambda root, key: paths.absolute(root, key.folder))
WORKSPACE_ROOT = TEXT.then(_workspace_root)
REPOSITORY_URL = TEXT.then(_repository_url)

_LIST = Rule("a list of names, or names separated by commas", _as_names)
NAMES = _LIST.then(lambda names, _: tuple(dict.fromkeys(filter(None, names))))
LABELS = _LIST.then(_labels)
SSH_HOSTS = NAMES.then(_ssh_hosts)
DOMAINS = _LIST.then(_domains)
PATHS = _LIST.then(_sandbox_paths)
# A workspace is often a clone of the workflow's folder, so a relative path is hidden in both.
HIDDEN_PATHS = _LIST.then(lambda written, key: _sandbox_paths(written, key, keeps_relative=True))

MAP = Rule("a map: indented lines of the form 'key: value'", lambda value: {} if value in (None, "", []) else value)
LOWER_CASE_MAP = MAP.then(lambda written, key: key.in_lower_case(written))
LIMITS_BY_STATE = MAP.then(_limits_by_state)
POLICY = Rule("a name or a map", _as_policy)
TURN_POLICY = POLICY.then(_writable_roots)
