"""What each setting accepts, derived from the fields of the settings classes.

Pydantic's core does the validating. Importing it and building these few schemas takes a fifth of the time that a
TypeAdapter does, and every start of the daemon and of symphonyctl pays that time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

from pydantic_core import CoreSchema, SchemaValidator, ValidationError, core_schema

from symphony.workflow.settings import Settings

SECTIONS: dict[str, Any] = {section.name: section.default_factory for section in fields(Settings)}
KEYS: dict[str, Field[Any]] = {
    f"{name}.{key.name}": key for name, section in SECTIONS.items() for key in fields(section)
}

_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_POLICY_KEYS = {
    key.lower(): key for key in ("type", "writableRoots", "networkAccess", "excludeSlashTmp", "excludeTmpdirEnvVar")
}


class Rule:
    def __init__(self, expectation: str, schema: CoreSchema, prepare: Callable[[Any], Any]) -> None:
        self._expectation = expectation
        self._validator = SchemaValidator(core_schema.no_info_before_validator_function(prepare, schema))

    def apply(self, value: Any) -> Any:
        try:
            return self._validator.validate_python(value)
        except ValidationError:
            # The value is left out, since it could be a secret under the wrong key.
            raise ValueError(f"must be {self._expectation}") from None


def _as_text(value: Any) -> Any:
    """The reader makes a number only of text that prints the same, so this gives back what was typed."""
    return str(value).lower() if isinstance(value, int | float) else value


def _as_script(value: Any) -> Any:
    return "" if value == [] else _as_text(value)


def _as_names(value: Any) -> Any:
    if isinstance(value := _as_text(value), str):
        return [name for name in value.split(",") if name.strip()]
    return ["" if name is None else _as_text(name) for name in value] if isinstance(value, list) else value


def _as_map(value: Any) -> Any:
    return {} if value in (None, "", []) else value


def _as_policy(policy: Any) -> Any:
    """Codex takes only true and false, and drops a key in another letter case without a word."""
    if not isinstance(policy, dict):
        return policy
    return {
        _POLICY_KEYS.get(key.lower(), key): _SWITCHES.get(value.lower(), value)
        if isinstance(value, str)
        else _as_policy(value)
        for key, value in policy.items()
    }


def _whole(expectation: str, least: int = -(10**18), most: int = 10**18) -> Rule:
    # As text, `true` is no number.
    return Rule(expectation, core_schema.int_schema(ge=least, le=most), _as_text)


_NO_NUL = r"^[^\x00]*$"
_UNTRIMMED = core_schema.str_schema(pattern=_NO_NUL)
_TRIMMED = core_schema.str_schema(pattern=_NO_NUL, strip_whitespace=True)
_FILLED = core_schema.str_schema(pattern=_NO_NUL, strip_whitespace=True, min_length=1)

MAP = Rule("a map: indented lines of the form 'key: value'", core_schema.dict_schema(), _as_map)
POSITIVE = _whole("a whole number of 1 or more, in plain digits", 1)
NAMES = Rule(
    "a list of names, or names separated by commas",
    core_schema.tuple_schema([_TRIMMED], variadic_item_index=0),
    _as_names,
)
_COUNT = _whole("a whole number of 0 or more, in plain digits", 0)
_INTEGER = _whole("a whole number, in plain digits")
_TEXT = Rule("text", _TRIMMED, _as_text)
_REQUIRED_TEXT = Rule("text that is not empty", _FILLED, _as_text)
_SCRIPT = Rule("one shell script. For several lines, write | after the colon", _UNTRIMMED, _as_script)
_POLICY = Rule("a name or a map", core_schema.union_schema([_FILLED, core_schema.dict_schema()]), _as_policy)

_BY_TYPE = {
    "int": POSITIVE,
    "str": _TEXT,
    "tuple[str, ...]": NAMES,
    "Mapping[str, Any]": MAP,
    "Mapping[str, int]": MAP,  # the loader drops invalid entries one by one
    "str | Mapping[str, Any]": _POLICY,
}
RULES = {name: _BY_TYPE[str(key.type).removesuffix(" | None")] for name, key in KEYS.items()} | {
    "workspace.trash_days": _whole("a whole number of days from 0 to 36500", 0, 36_500),
    "workspace.min_free_mb": _COUNT,
    "hooks.after_create": _SCRIPT,
    "hooks.before_run": _SCRIPT,
    "hooks.after_run": _SCRIPT,
    "hooks.before_remove": _SCRIPT,
    "hooks.on_attention": _SCRIPT,
    "hooks.timeout_ms": _INTEGER,
    "agent.max_idle_turns": _COUNT,
    "agent.max_runs": _COUNT,
    "agent.max_tokens_per_issue": _COUNT,
    "agent.max_tokens_per_day": _COUNT,
    "codex.command": _REQUIRED_TEXT,
    "codex.stall_timeout_ms": _INTEGER,
    "server.port": _whole("a port number from 0 to 65535", 0, 65_535),
    "server.host": _REQUIRED_TEXT,
}
