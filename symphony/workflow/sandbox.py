"""The Jinja2 environment of prompts: strict, with a fixed set of filters and methods, and all on a budget."""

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

from symphony.workflow import budget, liquid_filters, values
from symphony.workflow.budget import BUDGET, COSTS, defined
from symphony.workflow.liquid import LIQUID_PREFIX
from symphony.workflow.spelling import suggestion

_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "size": liquid_filters.length,
    "first": liquid_filters.first,
    "last": liquid_filters.last,
}
# None of these changes its object, so a value that has been measured stays that size.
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
# Jinja2's own apply % to whatever they get, which would format text outside the budget.
_ARITHMETIC_TESTS: dict[str, Any] = {
    "divisibleby": lambda value, num: divmod(defined(value), num)[1] == 0,
    "even": lambda value: divmod(defined(value), 2)[1] == 0,
    "odd": lambda value: divmod(defined(value), 2)[1] == 1,
}


class Variables(Namespace):
    def __repr__(self) -> str:
        return "namespace"  # its contents change after it was measured


def variables(**given: Any) -> Variables:
    """Every name that a template starts with."""
    return Variables(
        nil=None,
        null=None,
        blank=values.Nothing.BLANK,
        empty=values.Nothing.EMPTY,
        range=values.bounded_range,
        dict=dict,
        namespace=Variables,
        cycler=Cycler,
        joiner=Joiner,
        **given,
    )


def _settled(result: Any) -> Any:
    """Lazy results are worked out here, where they can be measured."""
    if isinstance(result, Undefined):
        return result
    if isinstance(result, Iterator | MappingView):
        result = list(result)  # type: ignore[arg-type]
    elif isinstance(result, str):
        result = str.__str__(result)  # Markup would escape whatever is added to it
    return BUDGET.charge(result)


def _metered(name: str, function: Callable[..., Any], *, jinja: bool = False) -> Callable[..., Any]:
    """Jinja2's own filters know neither limits nor nulls, which they would print as "None"."""
    cost = COSTS.get(name) if jinja else None
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def metered(*arguments: Any, **named: Any) -> Any:
        value, *rest = arguments[skipped:]
        value = "" if jinja and value is None else value
        for argument in (value, *rest, *named.values()):
            BUDGET.charge(argument)
        try:
            if cost:
                budget.require_room(cost(value, *rest, **named))
            return _settled(function(*arguments[:skipped], value, *rest, **named))
        except (TypeError, ValueError, ArithmeticError) as error:
            cause = re.sub(r"^\S+\(\) ", "", str(error))  # without the name of the Python function
            raise TemplateRuntimeError(f"the filter {name!r} cannot take these values: {cause}") from None

    return metered


def _timed(test: Any) -> Callable[..., Any]:
    @functools.wraps(test)
    def timed(*arguments: Any, **named: Any) -> Any:
        BUDGET.tick()
        return test(*arguments, **named)

    return timed


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Jinja2's own leaves a null in place."""
    return default_value if isinstance(value, Undefined) or value is None or (boolean and not value) else value


def _variable(local: Any, shared: Variables, name: str) -> Any:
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


@pass_context  # or Jinja2 would work out constant output while it compiles, outside the budget
def _print(_: Context, *parts: Any) -> Any:
    return BUDGET.charge("".join(BUDGET.charge(values.text(part)) for part in parts))


def _filters() -> dict[str, Callable[..., Any]]:
    liquid = {name: _metered(name, function) for name, function in liquid_filters.FILTERS.items()}
    jinja = {name: _metered(name, function, jinja=True) for name, function in FILTERS.items() if name not in _LEFT_OUT}
    # Jinja2's versions of these fail on an empty list, escape for HTML, or can take quadratic time.
    borrowed = {"first": "first", "last": "last", "sum": "sum", "tojson": "json", "striptags": "strip_html"}
    jinja |= {name: liquid[other] for name, other in borrowed.items()}
    jinja |= {"default": _default, "d": _default, "string": _metered("string", values.text)}
    helpers: dict[str, Callable[..., Any]] = {
        "charge": BUDGET.charge,
        "compare": values.compare,
        "items": values.loop_items,
        "iterate": lambda _: BUDGET.iterate(),
        "matches": lambda subject, *options: any(values.compare(subject, "eq", option) for option in options),
        "print": _print,
        "range": lambda start, end: _settled(values.bounded_range(int(start or 0), int(end or 0) + 1)),
        "slice": lambda value, *bounds: None if value is None else _settled(value[slice(*bounds)]),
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


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        # The parser finds comments itself, because prose has `{#` too, as in `${#files[@]}`.
        super().__init__(
            undefined=StrictUndefined, optimized=False, extensions=[loopcontrols], comment_start_string="\0{#"
        )
        self.globals = {}
        self.filters = _FILTERS
        self.tests = {name: _timed(test) for name, test in (self.tests | _ARITHMETIC_TESTS).items()}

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
        BUDGET.tick()
        if isinstance(defined(argument), str):
            return self.getattr(obj, argument)
        if isinstance(obj, dict):
            return obj[argument] if argument in obj else self.getattr(obj, values.text(argument))
        try:
            return None if obj is None else obj[argument]
        except IndexError:
            return None

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for repeated, count in ((left, right), (right, left)):
                if isinstance(count, int):
                    budget.require_room(budget.size(repeated) * count)
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            budget.require_bits((abs(left).bit_length() - 1) * right)
        elif operator == "%" and isinstance(left, str):
            budget.require_room(COSTS["format"](left, *(right if isinstance(right, tuple) else [right])))
        return _settled(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if function is None:  # a method of a null field
            return None
        for argument in arguments:
            BUDGET.charge(argument)
        if isinstance(owner := getattr(defined(function), "__self__", None), str) and function.__name__ in COSTS:
            operands = (*arguments, owner) if function.__name__ == "join" else (owner, *arguments)
            budget.require_room(COSTS[function.__name__](*operands))
        BUDGET.call_depth += 1
        budget.require_depth(BUDGET.call_depth)
        result = super().call(context, function, *arguments, **named)
        BUDGET.call_depth -= 1
        return _settled(result)
