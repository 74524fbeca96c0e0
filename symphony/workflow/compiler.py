"""Compiles a prompt, routing whatever repeats, grows or prints through the sandbox's helpers."""

from __future__ import annotations

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from symphony.workflow.liquid import VARIABLES, LiquidParser, helper
from symphony.workflow.sandbox import Sandbox

_SANDBOX = Sandbox()


def compile_template(source: str) -> Template:
    tree = LiquidParser(_SANDBOX, source).parse()
    _refuse_mixed_assignment(tree)
    _Instrumenter().visit(tree)
    tree.set_environment(_SANDBOX)
    return _SANDBOX.from_string(tree)


def _refuse_mixed_assignment(tree: nodes.Template) -> None:
    targets = [node.target for node in tree.find_all((nodes.Assign, nodes.AssignBlock))]  # type: ignore[attr-defined]
    assigned = {target.attr for target in targets if isinstance(target, nodes.NSRef) and target.name == VARIABLES}
    for target in targets:
        if isinstance(target, nodes.Name) and target.name in assigned:
            message = f"{target.name!r} is given values by both `set` and `assign`. Use one of them"
            raise TemplateSyntaxError(message, target.lineno)


def _iteration(lineno: int) -> nodes.Filter:
    return helper("iterate", nodes.Const(None, lineno=lineno))


class _Instrumenter(NodeTransformer):
    def visit(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        match node:
            case nodes.Name(ctx="load"):
                return helper("variable", node, nodes.Name(VARIABLES, "load"), node.name)
            case nodes.Output():
                node.nodes = [self.printed(part) for part in node.nodes]
            case nodes.Concat():
                return helper("print", *node.nodes)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return helper("charge", node)
            case nodes.Getitem(arg=nodes.Slice() as bounds):
                return helper("slice", node.node, bounds.start, bounds.stop, bounds.step)
            case nodes.Filter() if node.name not in _SANDBOX.filters:
                # As in Liquid, it fails only if it is reached.
                node.name, node.args, node.kwargs = ":unknown", [nodes.Const(node.name)], []
            case nodes.CondExpr(expr2=None):
                node.expr2 = nodes.Const("")
            case nodes.For():
                return self.loop(node)
        return node

    def printed(self, part: nodes.Expr) -> nodes.Expr:
        return helper(
            "print", nodes.Const(part.data, lineno=part.lineno) if isinstance(part, nodes.TemplateData) else part
        )

    def loop(self, node: nodes.For) -> nodes.Node:
        if node.test:
            node.test = nodes.Or(_iteration(node.lineno), node.test, lineno=node.lineno)
            return node
        node.body.insert(0, nodes.ExprStmt(_iteration(node.lineno), lineno=node.lineno))
        if not node.else_ or node.recursive:
            return node
        # Jinja2 would also run the `else` of a loop that `break` or `continue` cut short.
        source, otherwise = node.iter, node.else_
        node.iter, node.else_ = nodes.Name("_items", "load"), []
        choice = nodes.If(nodes.Name("_items", "load"), [node], [], otherwise, lineno=node.lineno)
        return nodes.With([nodes.Name("_items", "param")], [source], [choice], lineno=node.lineno)
