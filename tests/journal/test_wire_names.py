"""The names in a journal are its format. `wire-1.txt` lists them: a release adds lines to it, and changes none.

`python -m tests.journal.test_wire_names` prints those of today's code.
"""

import importlib
import pkgutil

from msgspec import inspect

import symphony.model.entries
import symphony.tasks.entries
import symphony.worker.run.filing
from symphony.model.entries.base import Entry, LedgerEntry
from tests.support.paths import FIXTURES

REQUIRED = " required"


def below(family):
    for kind in family.__subclasses__():
        yield kind
        yield from below(kind)


def names_in(path, shape):
    if fields := getattr(shape, "fields", None):
        for field in fields:
            yield f"{path}.{field.encode_name}{REQUIRED * field.required}"
            yield from names_in(f"{path}.{field.encode_name}", field.type)
    elif isinstance(shape, inspect.EnumType | inspect.LiteralType):
        values = shape.values if isinstance(shape, inspect.LiteralType) else [each.value for each in shape.cls]
        yield from (f"{path}={value}" for value in values)
    else:
        parts = [*getattr(shape, "types", ()), *getattr(shape, "item_types", ())]
        for part in [*parts, *filter(None, (getattr(shape, name, None) for name in ("item_type", "value_type")))]:
            yield from names_in(path, part)


def todays_names():
    for module in pkgutil.iter_modules(symphony.model.entries.__path__, "symphony.model.entries."):
        importlib.import_module(module.name)
    names = set()
    for kind in below(Entry):
        if kind.__module__.startswith("symphony.") and (tag := kind.__struct_config__.tag) != kind.__name__:
            path = f"ledger/{tag}" if issubclass(kind, LedgerEntry) else tag
            names |= {path, *names_in(path, inspect.type_info(kind))}
    return {name for name in names if not name.endswith((".at", ".optional"))}


def released_names():
    return set((FIXTURES / "wire-1.txt").read_text().splitlines())


def plain(names):
    return {name.removesuffix(REQUIRED) for name in names}


def test_no_released_type_field_or_value_is_gone():
    assert not plain(released_names()) - plain(todays_names())


def test_no_stored_entry_lacks_a_field_that_is_now_required():
    released = released_names()
    required = (name for name in todays_names() - released if name.endswith(REQUIRED))
    assert not [name for name in required if name.rpartition(".")[0] in plain(released)]


if __name__ == "__main__":
    print("\n".join(sorted(todays_names())))
