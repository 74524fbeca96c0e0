"""The Jinja2 environment of prompts: strict about names, lenient about nulls, and with no way to reach files."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, MappingView
from typing import Any, NoReturn

from jinja2 import StrictUndefined, TemplateRuntimeError, Undefined, pass_context
from jinja2.ext import loopcontrols
from jinja2.filters import FILTERS
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Joiner, Namespace

from symphony.workflow.prompt import liquid_filters, values
from symphony.workflow.prompt.liquid import LIQUID_PREFIX
from symphony.workflow.prompt.values import defined
from symphony.workflow.spelling import suggestion

_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "size": liquid_filters.length,
    "first": liquid_filters.first,
    "last": liquid_filters.last,
}
_METHODS: dict[type, list[str]] = {
    str: [
        *("capitalize", "count", "endswith", "find", "isdigit", "join", "lower", "lstrip", "removeprefix"),
        *("removesuffix", "replace", "rstrip", "split", "splitlines", "startswith", "strip", "title", "upper"),
    ],
    list: ["count", "index"],
    dict: ["get", "items", "keys", "values"],
}
_LOOP_FIELDS = {"rindex": "revindex", "rindex0": "revindex0"}
_LEFT_OUT = ("attr", "pprint", "random", "urlize", "xmlattr")


def variables(**given: Any) -> Namespace:
    """Every name that a template starts with."""
    return Namespace(
        nil=None,
        null=None,
        blank=values.Nothing.BLANK,
        empty=values.Nothing.EMPTY,
        range=lambda *bounds: list(range(*bounds)),
        dict=dict,
        namespace=Namespace,
        cycler=Cycler,
        joiner=Joiner,
        **given,
    )


def _plain(result: Any) -> Any:
    """A list for what is lazy, and plain text for Markup, which would escape whatever is added to it."""
    if isinstance(result, Iterator | MappingView):
        return list(result)  # type: ignore[arg-type]
    return str.__str__(result) if isinstance(result, str) else result


def _checked(name: str, function: Callable[..., Any], *, jinja: bool = False) -> Callable[..., Any]:
    """A filter that refuses unknown names and is named in its errors. Jinja2's own would print a null as "None"."""
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        value, *rest = map(defined, arguments[skipped:])
        value = "" if jinja and value is None else value
        named = {key: defined(argument) for key, argument in named.items()}
        try:
            return _plain(function(*arguments[:skipped], value, *rest, **named))
        except (TypeError, ValueError, ArithmeticError) as error:
            cause = re.sub(r"^\S+\(\) ", "", str(error))  # without the name of the Python function
            raise TemplateRuntimeError(f"the filter {name!r} cannot take these values: {cause}") from None

    return checked


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Jinja2's own leaves a null in place."""
    return default_value if isinstance(value, Undefined) or value is None or (boolean and not value) else value


def _variable(local: Any, shared: Namespace, name: str) -> Any:
    if not isinstance(local, Undefined):
        return local
    try:
        return getattr(shared, name)
    except AttributeError:
        return StrictUndefined(
            f"unknown variable {name!r}. A prompt has `issue`, `attempt` and what it assigns. "
            "To print braces as they are, put them between {% raw %} and {% endraw %}"
        )


def _unknown_filter(_: Any, name: str) -> NoReturn:
    known = [name for name in _FILTERS if ":" not in name]
    raise TemplateRuntimeError(f"unknown filter {name!r}.{suggestion(name, known)}")


@pass_context  # or Jinja2 would work out constant output while it compiles, outside the limits
def _print(_: Context, *parts: Any) -> str:
    return "".join(map(values.text, parts))


def _filters() -> dict[str, Callable[..., Any]]:
    liquid = {name: _checked(name, function) for name, function in liquid_filters.FILTERS.items()}
    jinja = {name: _checked(name, function, jinja=True) for name, function in FILTERS.items() if name not in _LEFT_OUT}
    # Jinja2's versions of these fail on an empty list, escape for HTML, or can take quadratic time.
    borrowed = {"first": "first", "last": "last", "sum": "sum", "tojson": "json", "striptags": "strip_html"}
    jinja |= {name: liquid[other] for name, other in borrowed.items()}
    jinja |= {"default": _default, "d": _default, "string": _checked("string", values.text)}
    helpers: dict[str, Callable[..., Any]] = {
        "compare": values.compare,
        "defined": defined,
        "items": values.loop_items,
        "matches": lambda subject, *options: any(values.compare(subject, "eq", option) for option in options),
        "print": _print,
        "range": lambda start, end: list(range(int(start or 0), int(end or 0) + 1)),
        "slice": lambda value, *bounds: None if value is None else value[slice(*bounds)],
        "truthy": values.is_truthy,
        "unknown": _unknown_filter,
        "variable": _variable,
    }
    return {
        **liquid,
        **jinja,
        **{LIQUID_PREFIX + name: function for name, function in liquid.items()},
        **{f":{name}": function for name, function in helpers.items()},
    }


_FILTERS = _filters()


class PromptEnvironment(SandboxedEnvironment):
    """Decides what a template gets when it reads a field, indexes a value or calls a method."""

    def __init__(self) -> None:
        # The parser finds comments itself, because prose has `{#` too, as in `${#files[@]}`.
        super().__init__(
            undefined=StrictUndefined, optimized=False, extensions=[loopcontrols], comment_start_string="\0{#"
        )
        self.globals = {}
        self.filters = _FILTERS

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if isinstance(obj, LoopContext | Namespace | Cycler):
            return super().getattr(obj, _LOOP_FIELDS.get(attribute, attribute))
        if attribute in _PROPERTIES:
            return _PROPERTIES[attribute](defined(obj))
        if defined(obj) is None:
            return None
        if attribute in _METHODS.get(type(obj), ()):
            return getattr(obj, attribute)
        fields = [str(key) for key in obj][:50] if isinstance(obj, dict) else []
        return self.undefined(f"unknown field {attribute[:80]!r}.{suggestion(attribute, fields)}")

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(defined(argument), str):
            return self.getattr(obj, argument)
        if isinstance(obj, dict):
            return obj[argument] if argument in obj else self.getattr(obj, values.text(argument))
        try:
            return None if obj is None else obj[argument]
        except IndexError:
            return None

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if function is None:  # a method of a null field
            return None
        return _plain(super().call(context, defined(function), *map(defined, arguments), **named))
