import pytest

from symphony.web import source
from symphony.web.lexing import coloured_lines
from tests.web.changes import hand_in
from tests.web.issues import error_of
from tests.web.test_diff import review  # noqa: F401


@pytest.mark.parametrize("name", ["a.py", "a.c", "a.md", "a.unknown"])
@pytest.mark.parametrize("text", ["\n\nx = 1\n\n", "a\r\n'b\r\n'", "a\rb\n\tc\x0c\n", "\ufeffif é: 😀\n", "\n"])
def test_pieces_add_up_to_the_lines_that_git_counts(name, text):
    lines = ["".join(piece for _, piece in line) for line in coloured_lines(name, text)]
    assert lines == text.removesuffix("\n").split("\n")


def test_both_sides_are_coloured_and_stay_plain_if_that_takes_too_long(review, monkeypatch):  # noqa: F811
    review.move_base("put old.py 'import os'")
    hand_in(review.issue, review.change("A-1", "git mv old.py new.py; printf '\\0' >blob; put folder/a"))

    def get(path, **query):
        return review.client.get("/api/v1/-/source", query_string={"issue": "A-1", "path": path, **query})

    lines = [[["keyword", "import"], ["", " os"]]]
    assert get("new.py", renamed_from="old.py").json == {"old": lines, "new": lines}
    assert error_of(get("")) == (400, "bad_request") and error_of(get("a", head="0" * 40)) == (409, "head_moved")
    monkeypatch.setattr(source, "LEXING_S", 0)
    assert get("new.py").json == {"old": None, "new": [[["", "import os"]]]}
    for path in ("blob", "folder", "../config"):
        assert get(path).json == {"old": None, "new": None}
    monkeypatch.setattr(source, "MOST_BYTES", 3)
    assert get("new.py").json["new"] is None
