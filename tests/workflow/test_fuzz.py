"""Whatever the input, only our own errors come out, and each names a line of the file."""

import json
import random
import re
from dataclasses import asdict

import pytest

from symphony.errors import TemplateError, WorkflowError
from symphony.workflow.keys import KEYS
from symphony.workflow.loader import load_workflow
from tests.workflow.support import render
from tests.workflow.test_liquid import FILTERS, JINJA, LIQUID

TEMPLATES = [source for source, _ in LIQUID + JINJA] + [f"{{{{ {source} }}}}" for source, _ in FILTERS]
VALUES = [
    *("", "~", "0", "-1", "1.5", "'7'", "no", "true", "1e3", "9" * 30, "a, b", "[]", "{}", "[a, 1, ~]", "[[a]]"),
    *("{a: {b: 1}}", "{Todo: x}", "{writableRoots: [1]}", "{writableRoots: ['~x']}", "$HOME", "${", "~/a", "é"),
    *('"\\0"', '"\\ud800"', "&a [1]", "*a", "!x 1", "|\n    a\n    b", "{<<: {a: 1}}"),
]
SIGNS = [*"{}[]%#|:,.-'\"\\&*!?<>\n\r\t \0\x85\u2028\ufeff", "---", "\n---\n", "{{", "}}", "{%", "%}"]


def pieces(text):
    return re.findall(r"\w+|\s+|\{[{%]|[%}]\}|.", text)


def mutated(chance, text, spare):
    parts = pieces(text)
    for _ in range(chance.randrange(3)):
        start = chance.randrange(len(parts) + 1)
        parts[start : start + chance.randrange(3)] = chance.choices(spare, k=chance.randrange(3))
    return "".join(parts)


def assert_names_a_line(error, text):
    line = int(re.search(r"WORKFLOW\.md:(\d+): ", str(error))[1])
    assert 1 <= line <= len(text.splitlines()) + 1, text


@pytest.mark.parametrize("seed", range(3))
def test_templates(seed):
    chance = random.Random(seed)
    spare = SIGNS + pieces(" ".join(TEMPLATES))
    outcomes = set()
    for _ in range(500):
        source = mutated(chance, "\n".join(chance.sample(TEMPLATES, 2)), spare)
        try:
            outcomes.add(type(render(source, chance.choice([None, 2]))))
        except TemplateError as error:
            outcomes.add(error.code)
            assert_names_a_line(error, "\n" * 9 + source)
    assert outcomes == {str, "template_parse_error", "template_render_error"}


@pytest.mark.parametrize("seed", range(3))
def test_workflows(seed, tmp_path):
    chance = random.Random(seed)
    path = tmp_path / "WORKFLOW.md"
    loaded = 0
    for _ in range(500):
        names = [name.replace(".", ":\n  ") for name in chance.sample(list(KEYS), chance.randint(1, 2))]
        front = "".join(f"{name}: {chance.choice(VALUES)}\n" for name in names)
        text = mutated(chance, f"---\n{front}---\nPrompt", SIGNS + VALUES)
        path.write_bytes(text.encode())
        try:
            json.dumps(asdict(load_workflow(str(path)).settings), allow_nan=False)
            loaded += 1
        except WorkflowError as error:
            assert_names_a_line(error, text)
    assert 50 < loaded < 450
