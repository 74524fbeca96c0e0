"""Reads and amends an agent's GraphQL call."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from symphony.http.payload import Node
from symphony.trackers.signature import signed
from symphony.trackers.tools import BadArguments

MAX_TOKENS = 50_000
Syntax = Any  # a node of the parsed document


class GraphQLCall:
    """One operation. Amendments are spliced into its text, so that the rest is sent as it was written."""

    def __init__(self, arguments: object) -> None:
        from graphql import GraphQLError, parse  # the daemon has no use for it, and `preload` serves workers

        given = {"query": arguments} if isinstance(arguments, str) else arguments
        if not isinstance(given, dict) or not isinstance(query := given.get("query"), str) or not query.strip():
            raise BadArguments("The call needs `query`: the text of one GraphQL query or mutation.")
        if not isinstance(variables := given.get("variables"), dict | None):
            raise BadArguments("`variables` must be a JSON object.")
        try:
            self._document: Syntax = parse(query, max_tokens=MAX_TOKENS)
        except GraphQLError as error:
            raise BadArguments(str(error)[:2000]) from error
        definitions: Syntax = self._document.definitions
        operations = [one for one in definitions if one.kind == "operation_definition"]
        if (count := len(operations)) != 1:
            raise BadArguments(f"`query` must hold exactly one operation, not {count}. Make one call for each.")
        self._query, self._operation, self._variables = query, operations[0], dict(variables or {})
        self._fragments = {one.name.value: one for one in definitions if one.kind == "fragment_definition"}
        self._defaults = {
            one.variable.name.value: one.default_value for one in self._operation.variable_definitions or ()
        }
        self._splices: list[tuple[int, int, str]] = []

    def mutations(self) -> list[Syntax]:
        is_mutation = self._operation.operation.value == "mutation"
        return list(self._fields(self._operation, set())) if is_mutation else []

    def arguments(self, field: Syntax) -> Node:
        """With the values of their variables."""
        return {argument.name.value: self._value(argument.value) for argument in field.arguments or ()}

    def connections(self) -> Iterator[Syntax]:
        """The lists, at any depth, that are read forwards without asking whether they go on."""
        waiting = [self._operation, *self._fragments.values()]
        while waiting:
            node = waiting.pop()
            inner = node.selection_set.selections
            waiting += (one for one in inner if getattr(one, "selection_set", None))
            names = {one.name.value for one in inner if one.kind == "field"}
            is_list = node.kind == "field" and names & {"nodes", "edges"}
            if is_list and "pageInfo" not in names and "last" not in self.arguments(node):
                yield node

    def also_select(self, field: Syntax, selection: str) -> None:
        if field.selection_set:
            place = field.selection_set.loc.start + 1
            self._splices.append((place, place, f" {selection} "))

    def sign_comments(self) -> None:
        bodies: list[Syntax] = []
        for field in self.mutations():
            key = "body" if re.search("(?i)comment|review", field.name.value) else "commentBody"
            given = self.arguments(field).get("input")
            if not isinstance(given, dict):
                continue
            if given.get(f"{key}Data") is not None:
                raise BadArguments(f"Write the comment as Markdown in `{key}`, not in `{key}Data`.")
            if given.get(key) is None:
                continue
            written = next(one.value for one in reversed(field.arguments) if one.name.value == "input")
            if written.kind == "variable":
                self._variables[written.name.value] = given | {key: signed(given[key])}
            else:
                bodies += (one.value for one in written.fields if one.name.value == key)
        other_uses = self._variable_uses() - Counter(body.name.value for body in bodies if body.kind == "variable")
        for body in bodies:
            text = signed(self._value(body))
            # A variable that also fills something else, such as a description, must keep its value.
            if body.kind == "variable" and not other_uses[body.name.value]:
                self._variables[body.name.value] = text
            else:
                self._splices.append((body.loc.start, body.loc.end, json.dumps(text, ensure_ascii=False)))

    def request_body(self) -> Node:
        pieces: list[str] = []
        done = 0
        for start, end, text in sorted(self._splices):
            pieces += self._query[done:start], text
            done = end
        return {"query": "".join([*pieces, self._query[done:]]), "variables": self._variables}

    def _fields(self, parent: Syntax, spread: set[str]) -> Iterator[Syntax]:
        for node in parent.selection_set.selections:
            if node.kind == "field":
                yield node
            elif node.kind == "inline_fragment":
                yield from self._fields(node, spread)
            elif (name := node.name.value) in self._fragments and name not in spread:
                spread.add(name)
                yield from self._fields(self._fragments[name], spread)

    def _value(self, node: Syntax) -> Any:
        match node and node.kind:
            case "variable":
                name = node.name.value
                return self._variables[name] if name in self._variables else self._value(self._defaults.get(name))
            case "object_value":
                return {field.name.value: self._value(field.value) for field in node.fields}
            case "list_value":
                return list(map(self._value, node.values))
            case _:
                return getattr(node, "value", None)

    def _variable_uses(self) -> Counter[str]:
        uses: Counter[str] = Counter()
        token = self._document.loc.start_token
        while token := token.next:
            if token.kind.value == "$":
                uses[token.next.value] += 1
        return uses - Counter(self._defaults.keys())
