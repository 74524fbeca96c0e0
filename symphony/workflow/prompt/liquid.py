"""Jinja2's parser, extended to read Liquid too.

Where the two languages give one spelling different meanings, Liquid's stands, unless the template uses syntax that
only Jinja2 has. Liquid's constructs become calls of helper filters, whose names no template can spell.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice, pairwise
from typing import Any, NoReturn

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

MAX_TOKENS = 10_000
# Liquid's variables outlive the loop that assigns them and Jinja2's do not, so they live in this namespace.
VARIABLES = "_variables"
LIQUID_PREFIX = "liquid:"  # of the filters' names

# Every branch but Jinja2's comment runs to the end of the text rather than fail, which keeps the scan linear.
_MARKUP = re.compile(
    r"""
      (?P<raw> \{%[-+]?\s*raw\s*[-+]?%\} .*? (?: \{%[-+]?\s*endraw\s*[-+]?%\} | \Z ) )
    | (?P<comment> \{%-?\s*comment\s*-?%\} .*? (?: (?P<closed> \{%-?\s*endcomment\s*-?%\} ) | \Z ) )
    | \{%-?\s*liquid\b (?P<lines> .*? ) (?: -?%\} | \Z )
    | (?P<remark> \{%-?\s*\# .*? (?: %\} | \Z ) | (?<!\$) \{\# (?: (?!\{\#) . )*? \#\} )
    | \{% .*? (?: %\} | \Z )
    | \{\{ .*? (?: \}\} | \Z )
    """,
    re.DOTALL | re.VERBOSE,
)
_ASSIGNED = re.compile(r"\{%-?\s*(?:assign|capture|for)\s+([A-Za-z_][\w-]*\??)")
_STRING_OR_VARIABLE = re.compile(r""""[^"]*"|'[^']*'|(?<![\w.])[A-Za-z_]\w*(?:-\w+)*\??""")
_JINJA_WORDS = frozenset({"elif", "set", "macro", "not", "is", "loop"})
_CONDITIONS = ("if", "elsif", "unless", "when")
_LIQUID_PLACES = {
    "and": _CONDITIONS,
    "or": _CONDITIONS,
    "if": ("if",),
    "in": ("for",),
}  # the tags that a word may be in
_JINJA_TOKENS = frozenset({"tilde", "add", "mul", "div", "floordiv", "mod", "pow", "lbrace"})
_OTHER_FILES = frozenset({"include", "render", "import", "from", "extends", "block", "autoescape"})
_ORDERINGS = frozenset({"eq", "ne", "lt", "lteq", "gt", "gteq"})
_PAIRS = {("dot", "dot"): ("range", ".."), ("lt", "gt"): ("ne", "<>")}


def helper(name: str, value: nodes.Expr, *arguments: Any) -> nodes.Filter:
    """A call of one of the environment's helpers. Arguments that are not nodes are constants."""
    parts = [part if isinstance(part, nodes.Node) else nodes.Const(part) for part in arguments]
    return nodes.Filter(value, f":{name}", parts, [], None, None, lineno=value.lineno)


def _as_plain_tags(match: re.Match[str]) -> str:
    """Rewrites what Jinja2's lexer cannot read, keeping every line's number and the whitespace control."""
    found = match[0]
    if match["lines"] is not None:
        lines = [line.strip() for line in match["lines"].split("\n")]
        inside = "\n%}{% ".join(line if line and not line.startswith("#") else "_nothing" for line in lines)
    elif match["comment"] and not match["closed"]:
        line = match.string.count("\n", 0, match.start()) + 1
        raise TemplateSyntaxError("this comment never ends. Close it with {% endcomment %}", line)
    elif match["comment"] or match["remark"]:
        inside = "_nothing" + "\n" * found.count("\n")
    else:
        return found
    if not found.endswith("}"):
        return found
    return f"{{%{'-' * (found[2] == '-')} {inside} {'-' * (found[-3] == '-')}%}}"


def _with_plain_names(source: str) -> str:
    """Liquid allows variables such as `is-bug?`, which Jinja2's lexer would take apart."""
    odd = {name: re.sub(r"[-?]", "__", name) for name in _ASSIGNED.findall(source) if not name.isidentifier()}

    def renamed(tag: re.Match[str]) -> str:
        return tag[0] if tag["raw"] else _STRING_OR_VARIABLE.sub(lambda word: odd.get(word[0], word[0]), tag[0])

    return _MARKUP.sub(renamed, source) if odd else source


def _with_liquid_tokens(stream: TokenStream) -> list[Token]:
    tokens: list[Token] = []
    depth = 0
    for token in islice(stream, MAX_TOKENS):
        depth += (token.type in ("lbracket", "lbrace")) - (token.type in ("rbracket", "rbrace"))
        if tokens and (pair := _PAIRS.get((tokens[-1].type, token.type))):
            tokens[-1] = Token(token.lineno, *pair)
        elif token.type == "colon" and not depth and stream.current.type != "block_end":
            tokens.append(Token(token.lineno, "arguments", ":"))
        else:
            tokens.append(token)
    if stream:
        message = f"the prompt's tags hold more than the limit of {MAX_TOKENS:,} words and signs"
        raise TemplateSyntaxError(message, stream.current.lineno)
    return tokens


def _is_liquid(tokens: list[Token]) -> bool:
    types = [token.type for token in tokens]
    # Liquid has parentheses only around a range.
    if _JINJA_TOKENS.intersection(types) or types.count("lparen") > types.count("range"):
        return False
    tag = ""  # "{{" for an output
    for before, token in pairwise(tokens):
        if before.type in ("block_begin", "variable_begin"):
            tag = token.value if before.type == "block_begin" else "{{"
        if token.type != "name" or before.type == "dot":
            continue
        if token.value in _JINJA_WORDS or tag not in _LIQUID_PLACES.get(token.value, (tag,)):
            return False
    return True


class LiquidParser(Parser):
    """Reads a template in Liquid, in Jinja2 or in a mix of them into a Jinja2 syntax tree."""

    def __init__(self, environment: Environment, source: str) -> None:
        super().__init__(environment, _with_plain_names(_MARKUP.sub(_as_plain_tags, source)))
        tokens = _with_liquid_tokens(self.stream)
        self.stream = TokenStream(tokens, None, None)
        self.liquid = _is_liquid(tokens)
        self.open_tags: list[Token] = []
        tags: dict[str, Callable[[Any], Any]] = {
            "assign": LiquidParser.parse_assign,
            "capture": LiquidParser.parse_capture,
            "case": LiquidParser.parse_case,
            "cycle": LiquidParser.parse_cycle,
            "echo": LiquidParser.parse_print,
            "unless": LiquidParser.parse_if,
            "_nothing": LiquidParser.parse_nothing,
        }
        self.extensions.update(tags)

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        tag = self.stream.current
        if tag.value in _OTHER_FILES:
            self.fail(f"the tag {tag.value!r} is not supported: a prompt is one file of plain text")
        if tag.value in ("break", "continue") and not any(outer.value == "for" for outer in self.open_tags):
            self.fail(f"the tag {tag.value!r} is outside any loop")
        self.open_tags.append(tag)
        statement = super().parse_statement()
        self.open_tags.pop()
        return statement

    def fail_eof(self, end_tokens: tuple[str, ...] | None = None, lineno: int | None = None) -> NoReturn:
        tag = self.open_tags[-1]
        self.fail(f"this {tag.value!r} never ends. Close it with {{% end{tag.value} %}}", tag.lineno)

    def parse_nothing(self) -> list[nodes.Node]:
        next(self.stream)
        return []

    def parse_if(self) -> nodes.If:
        token = next(self.stream)
        end = f"name:end{token.value}"
        branches: list[nodes.If] = []
        while not branches or token.value in ("elif", "elsif"):
            test = self.parse_condition()
            body = self.parse_statements(("name:elsif", "name:elif", "name:else", end))
            test = nodes.Not(test) if token.value == "unless" else test
            branches.append(nodes.If(test, body, [], [], lineno=token.lineno))
            token = next(self.stream)
        return self.join_branches(branches, token, end)

    def parse_case(self) -> nodes.With:
        lineno = next(self.stream).lineno
        subject = self.parse_expression()
        self.parse_statements(("name:when",))  # Liquid drops what comes before the first branch
        token = next(self.stream)
        branches = []
        while token.value == "when":
            options = [self.parse_unary()]
            while self.stream.skip_if("comma") or self.stream.skip_if("name:or"):
                options.append(self.parse_unary())
            test = helper("matches", nodes.Name("_subject", "load"), *options)
            body = self.parse_statements(("name:when", "name:else", "name:endcase"))
            branches.append(nodes.If(test, body, [], [], lineno=token.lineno))
            token = next(self.stream)
        choice = self.join_branches(branches, token, "name:endcase")
        return nodes.With([nodes.Name("_subject", "param")], [subject], [choice], lineno=lineno)

    def join_branches(self, branches: list[nodes.If], last: Token, end: str) -> nodes.If:
        first, *first.elif_ = branches
        if last.value == "else":
            first.else_ = self.parse_statements((end,), drop_needle=True)
        return first

    def parse_condition(self) -> nodes.Expr:
        if not self.liquid:
            return self.parse_tuple(with_condexpr=False)
        # Liquid groups `and` and `or` from the right, with no precedence.
        left = helper("truthy", self.parse_compare())
        if self.stream.skip_if("name:and"):
            return nodes.And(left, self.parse_condition())
        return nodes.Or(left, self.parse_condition()) if self.stream.skip_if("name:or") else left

    def parse_for(self) -> nodes.For:
        lineno = next(self.stream).lineno
        target = self.parse_assign_target(extra_end_rules=("name:in",))
        self.stream.expect("name:in")
        source = self.parse_tuple(with_condexpr=False, extra_end_rules=("name:recursive",))
        options: dict[str, Any] = {"offset": None, "limit": None, "reversed": False}
        while self.stream.current.type == "name" and self.stream.current.value in options:
            option = next(self.stream).value
            if option != "reversed":
                self.stream.expect("arguments")
            options[option] = option == "reversed" or self.parse_unary(with_filter=False)
            self.stream.skip_if("comma")
        test = self.parse_expression() if self.stream.skip_if("name:if") else None
        recursive = self.stream.skip_if("name:recursive")
        body = self.parse_statements(("name:endfor", "name:else"))
        otherwise = self.parse_statements(("name:endfor",), True) if next(self.stream).value == "else" else []
        items = helper("items", source, self.liquid, *options.values())
        return nodes.For(target, items, body, otherwise, test, recursive, lineno=lineno)

    def parse_variable(self) -> nodes.NSRef:
        lineno = next(self.stream).lineno
        return nodes.NSRef(VARIABLES, self.stream.expect("name").value, lineno=lineno)

    def parse_assign(self) -> nodes.Assign:
        target = self.parse_variable()
        self.stream.expect("assign")
        return nodes.Assign(target, helper("defined", self.parse_expression()), lineno=target.lineno)

    def parse_capture(self) -> nodes.AssignBlock:
        target = self.parse_variable()
        body = self.parse_statements(("name:endcapture",), drop_needle=True)
        return nodes.AssignBlock(target, None, body, lineno=target.lineno)

    def parse_cycle(self) -> nodes.Output:
        lineno = next(self.stream).lineno
        options = self.parse_tuple()
        cycle = nodes.Getattr(nodes.Name("loop", "load"), "cycle", "load")
        arguments = options.items if isinstance(options, nodes.Tuple) else [options]
        return nodes.Output([nodes.Call(cycle, arguments, [], None, None, lineno=lineno)], lineno=lineno)

    def parse_compare(self) -> nodes.Expr:
        left = self.parse_math1()
        if self.stream.skip_if("range"):
            return helper("range", left, self.parse_math1())
        chain: list[Any] = []
        while comparison := self.parse_comparison():
            chain += [comparison, self.parse_math1()]
        return helper("compare", left, *chain) if chain else left

    def parse_comparison(self) -> str | None:
        token = self.stream.current
        if token.type in _ORDERINGS:
            return next(self.stream).type
        if token.test_any("name:in", "name:contains"):
            return next(self.stream).value
        if token.test("name:not") and self.stream.look().test("name:in"):
            self.stream.skip(2)
            return "notin"
        return None

    def parse_primary(self, with_namespace: bool = False) -> nodes.Expr:
        node = super().parse_primary(with_namespace)
        if isinstance(node, nodes.Name) and node.name == "forloop":
            node.name = "loop"
        return node

    def parse_filter(self, node: nodes.Expr | None, start_inline: bool = False) -> nodes.Expr | None:
        while start_inline or self.stream.skip_if("pipe"):
            start_inline = False
            token = self.stream.expect("name")
            liquid = self.liquid
            arguments: tuple[Any, ...] = ([], [], None, None)
            if self.stream.current.type == "lparen":
                liquid, arguments = False, self.parse_call_args()
            elif self.stream.skip_if("arguments"):
                liquid, arguments = True, self.parse_liquid_arguments()
            name = LIQUID_PREFIX + token.value
            if not liquid or name not in self.environment.filters:
                name = token.value
            node = nodes.Filter(node, name, *arguments, lineno=token.lineno)
        return node

    def parse_liquid_arguments(self) -> tuple[Any, ...]:
        positional, named = [], []
        while True:
            if self.stream.current.type == "name" and self.stream.look().type == "arguments":
                key = next(self.stream).value
                next(self.stream)
                named.append(nodes.Keyword(key, self.parse_unary(with_filter=False)))
            else:
                positional.append(self.parse_unary(with_filter=False))
            if not self.stream.skip_if("comma"):
                return positional, named, None, None
