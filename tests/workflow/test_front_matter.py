import os

import pytest
import yaml

from symphony.errors import WorkflowError
from symphony.workflow import front_matter
from symphony.workflow.front_matter import parse_yaml, read_text, split

CLEAN = "---\ntitle: Café\nscript: |\n  one\n  ---\nlabels:\n  - a\n  - b\n---\n\nBody\n---\nmore\n"


@pytest.fixture(autouse=True, params=["CBaseLoader", "BaseLoader"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(front_matter, "_Parser", getattr(yaml, request.param, yaml.BaseLoader))


@pytest.mark.parametrize(
    "text, shift",
    [
        (CLEAN, 0),
        ("\ufeff" + CLEAN, 0),
        (CLEAN.replace("\n", "\r\n"), 0),
        (CLEAN.replace("\n", "\r"), 0),
        ("\n \n" + CLEAN, 2),
        (CLEAN.replace("---\nt", "--- \t\nt").replace("b\n---", "b\n---  "), 0),
        (CLEAN.replace("title", "Title"), 0),
        (CLEAN.rstrip(), 0),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(text, shift):
    document = split(text, "f")
    assert document.fields == {"title": "Café", "script": "one\n---\n", "labels": ["a", "b"]}
    assert document.body == "Body\n---\nmore"
    lines = document.line("TITLE"), document.line("labels", 1), document.line("script", "absent"), document.body_line
    assert [line - shift for line in lines] == [2, 8, 3, 11]


@pytest.mark.parametrize("text", ["Just text", "---\n---\nJust text", "---\n# a remark\n---\nJust text"])
def test_front_matter_is_optional(text):
    document = split(text, "f")
    assert (document.fields, document.body) == ({}, "Just text")


@pytest.mark.parametrize(
    "typed", ["no", "On", "010", "0x1f", "1e3", "123456789e12", "1.10", "12:30", "2026-01-31", ".nan"]
)
def test_text_that_looks_like_something_else_stays_text(typed):
    assert parse_yaml(f"key: {typed}\n{typed}: 1", "f").fields == {"key": typed, typed.lower(): 1}


def test_plain_values():
    fields = parse_yaml("a: [0, -3, 1.5, TRUE, false, ~, null, '7', !!str 8]\nb:", "f").fields
    assert fields == {"a": [0, -3, 1.5, True, False, None, None, "7", "8"], "b": None}


def test_a_no_break_space_in_a_text_stays():
    assert parse_yaml("a: Bug:\xa0x\nb: |\n  -\xa0y\n", "f").fields == {"a": "Bug:\xa0x", "b": "-\xa0y\n"}


def test_aliases_and_merges():
    fields = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}", "f").fields
    assert fields["c"] == {"x": 3, "y": 1, "z": 2}


def test_an_anchor_s_name_can_be_used_again():
    assert parse_yaml("a: &x 1\nb: *x\nc: &x 2\nd: *x", "f").fields == {"a": 1, "b": 1, "c": 2, "d": 2}


def test_a_merge_at_the_top_ignores_letter_case_and_a_quoted_one_is_a_key():
    assert parse_yaml("A: 1\n<<: {a: 2, B: {'<<': 3}}", "f").fields == {"a": 1, "b": {"<<": 3}}


def test_deeper_keys_keep_their_letter_case():
    assert parse_yaml("env: {proxy: a, PROXY: b}", "f").fields == {"env": {"proxy": "a", "PROXY": "b"}}


def chain(link, length):
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {link.replace('*', f'*a{n}')}\n" for n in range(length))


FAULTS = [
    ("a: 1\nb: 2\nA: 3", 4, "already set on line 2"),
    ("a:\n  b: 1\n  b: 2", 4, "already set on line 3"),
    ("a:\n\tb: 1", 3, "tab"),
    ("a:\n\xa0\xa0b: 1", 3, "no-break"),
    ("a:\n  -\xa0b\n  -\xa0c", 3, "no-break"),
    ("a:\n  - b\n  -\xa0c", 4, "no-break"),
    ("a:\n  b:\xa0c\n  d: 1", 3, "no-break"),
    ("a: 1\nb:\xa0c\n\nd: 1", 3, "no-break"),
    ("a: 1\ntitle: Fix: this", 3, "quote a value"),
    ("a: 1\nb: x\x00", 3, "U+0000"),
    ("a: !!python/object:os.system x", 2, "tag"),
    ("a: *bold*", 2, ""),
    ("a: &loop [*loop]", 2, "alias"),
    ("a: {{ name }}", 2, "Quote"),
    ("<<: 1", 2, "map"),
    ("a: " + "[" * 33 + "]" * 33, 2, "32 levels"),
    ("a: " + "[" * 100_000, 2, "nest"),
    (chain("[*]", 40), 34, "32 levels"),
    (chain("[*, *, *, *, *, *, *, *, *, *]", 9), 7, "50,000 values"),
    (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 11}]", 3, "1,000,000 characters"),
]


@pytest.mark.parametrize("front, line, cause", FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_with_its_line(front, line, cause):
    with pytest.raises(WorkflowError) as caught:
        split(f"---\n{front}\n---\n", "f")
    assert str(caught.value).startswith(f"f:{line}: ")
    assert cause in str(caught.value)
    assert caught.value.code == "workflow_parse_error"


def test_front_matter_must_end():
    with pytest.raises(WorkflowError, match=r"f:2: .*never ends"):
        split("\n---\na: 1\n", "f")


@pytest.mark.parametrize("text", ["- a", "words", "key:value", "no colon\n  key: value"])
def test_the_top_must_be_a_map(text):
    with pytest.raises(WorkflowError) as caught:
        parse_yaml(text, "f")
    assert caught.value.code == "workflow_front_matter_not_a_map"


def test_a_second_document_is_refused():
    with pytest.raises(WorkflowError, match="f:3: a second"):
        parse_yaml("---\na: 1\n---\nb: 2", "f")


def test_an_error_quotes_no_value():
    with pytest.raises(WorkflowError) as caught:
        parse_yaml('api_key: "s3cret\nb: 1', "f")
    assert "s3cret" not in str(caught.value)
    assert "from line 1" in str(caught.value)


def test_read_text_has_a_limit(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbfabc")
    assert read_text(str(tmp_path / "f"), 6) == "abc"
    with pytest.raises(WorkflowError, match="limit of 5 bytes"):
        read_text(str(tmp_path / "f"), 5)


def test_another_encoding_is_named_with_its_line(tmp_path):
    (tmp_path / "f").write_bytes("a\nb\nCafé".encode("latin-1"))
    with pytest.raises(WorkflowError, match=r"f:3: .*UTF-8"):
        read_text(str(tmp_path / "f"), 100)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("gone", path)])
def test_only_a_regular_file_is_read(tmp_path, make):
    make(tmp_path / "f")
    with pytest.raises(WorkflowError) as caught:
        read_text(str(tmp_path / "f"), 100)
    assert caught.value.code == "missing_workflow_file"
