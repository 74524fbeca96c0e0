"""Checks the arguments of `linear_graphql`. Only workers import this module, as graphql-core is slow to load."""

from __future__ import annotations

import importlib.util
import sys

from symphony.trackers.payload import Node
from symphony.trackers.tools import BadArguments

# The package's own __init__ would load a whole server, of three times the parser's size. An empty one stands in for it.
_spec = None if "graphql" in sys.modules else importlib.util.find_spec("graphql")
if _spec:
    sys.modules["graphql"] = importlib.util.module_from_spec(_spec)
try:
    from graphql.error import GraphQLError
    from graphql.language import OperationDefinitionNode, parse
finally:
    if _spec:
        del sys.modules["graphql"]

MAX_TOKENS = 50_000


def request_body(arguments: object) -> Node:
    given = {"query": arguments} if isinstance(arguments, str) else arguments
    if not isinstance(given, dict) or not isinstance(query := given.get("query"), str) or not query.strip():
        raise BadArguments("linear_graphql needs `query`: the text of one GraphQL query or mutation.")
    if not isinstance(variables := given.get("variables"), dict | None):
        raise BadArguments("`variables` must be a JSON object.")
    try:
        definitions = parse(query, no_location=True, max_tokens=MAX_TOKENS).definitions
    except GraphQLError as error:
        raise BadArguments(str(error)[:2000]) from error
    count = sum(isinstance(definition, OperationDefinitionNode) for definition in definitions)
    if count != 1:
        raise BadArguments(f"`query` must hold exactly one operation, and it holds {count}. Make one call for each.")
    return {"query": query, "variables": variables or {}}
