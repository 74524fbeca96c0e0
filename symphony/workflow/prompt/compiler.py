"""Compiles a prompt, sending its variables and output through the environment's helpers."""

from __future__ import annotations

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from symphony.workflow.prompt.environment import PromptEnvironment
from symphony.workflow.prompt.liquid import VARIABLES, LiquidParser, helper

_ENVIRONMENT = PromptEnvironment()


def compile_template(source: str) -> Template:
    tree = LiquidParser(_ENVIRONMENT, source).parse()
    _refuse_mixed_assignment(tree)
    _Rewriter().visit(tree)
    tree.set_environment(_ENVIRONMENT)
    return _ENVIRONMENT.from_string(tree)


def _refuse_mixed_assignment(tree: nodes.Template) -> None:
    targets = [node.target for node in tree.find_all((nodes.Assign, nodes.AssignBlock))]  # type: ignore[attr-defined]
    assigned = {target.attr for target in targets if isinstance(target, nodes.NSRef) and target.name == VARIABLES}
    for target in targets:
        if isinstance(target, nodes.Name) and target.name in assigned:
            message = f"{target.name!r} is given values by both `set` and `assign`. Use one of them"
            raise TemplateSyntaxError(message, target.lineno)


class _Rewriter(NodeTransformer):
    def visit(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        match node:
            case nodes.Name(ctx="load"):
                return helper("variable", node, nodes.Name(VARIABLES, "load"), node.name)
            case nodes.Output():
                node.nodes = [helper("print", part) for part in node.nodes]
            case nodes.Concat():
                return helper("print", *node.nodes)
            case nodes.List() | nodes.Tuple(ctx="load"):
                node.items = [helper("defined", item) for item in node.items]
            case nodes.Pair():
                node.value = helper("defined", node.value)
            case nodes.Getitem(arg=nodes.Slice() as bounds):
                return helper("slice", node.node, bounds.start, bounds.stop, bounds.step)
            case nodes.Filter() if node.name not in _ENVIRONMENT.filters:
                # As in Liquid, it fails only if it is reached.
                node.name, node.args, node.kwargs = ":unknown", [nodes.Const(node.name)], []
            case nodes.CondExpr(expr2=None):
                node.expr2 = nodes.Const("")
            case nodes.For(test=None, recursive=False) if node.else_:
                return self.loop_with_else(node)
        return node

    def loop_with_else(self, node: nodes.For) -> nodes.Node:
        # Jinja2 would also run the `else` of a loop that `break` or `continue` cut short.
        source, otherwise = node.iter, node.else_
        node.iter, node.else_ = nodes.Name("_items", "load"), []
        choice = nodes.If(nodes.Name("_items", "load"), [node], [], otherwise, lineno=node.lineno)
        return nodes.With([nodes.Name("_items", "param")], [source], [choice], lineno=node.lineno)
