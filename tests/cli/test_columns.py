import random

import pytest

from symphony.cli.output import figures
from symphony.cli.output.columns import cut, paragraph, table, width_of, wrapped
from symphony.cli.output.terminal import Span

PIECES = ["word", " ", "  ", "修复", "🎉", "e\u0301", "❤\ufe0f", "\n", "\t", "\x1b[31m", "x" * 30, "\u2028"]


def plain(lines):
    return ["".join(span.text for span in line) for line in lines]


@pytest.mark.parametrize(("text", "width"), [("abc", 3), ("修复", 4), ("e\u0301", 1), ("🎉", 2), ("❤\ufe0f", 2)])
def test_width_counts_columns(text, width):
    assert width_of(text) == width


def test_a_cut_never_halves_a_wide_character():
    assert [cut("修复登录", width) for width in (8, 7, 6, 1)] == ["修复登录", "修复登…", "修复…", "…"]


def test_a_joined_emoji_is_one_character():
    family = "👨\u200d👩\u200d👧"
    assert (width_of(family), cut(family * 3, 5)) == (2, f"{family * 2}…")


def test_any_text_fits_any_width_and_wrapping_loses_none():
    chance = random.Random(1)
    for _ in range(300):
        texts = ["".join(chance.choices(PIECES, k=chance.randrange(12))) for _ in range(4)]
        width = chance.randrange(2, 90)
        rows = plain(table(("A", "B", "C"), [("1", *texts[:2]), ("22", *texts[2:])], width, prose=("B", "C")))
        lines = list(wrapped(texts[0], width))
        assert len(rows) == 3
        assert all(width_of(line) <= width and "\x1b" not in line and "\n" not in line for line in rows + lines)
        assert "".join("".join(lines).split()) == "".join(texts[0].replace("\x1b[31m", "").split())


def test_columns_line_up_and_an_empty_one_is_left_out():
    rows = [("修复", None, "7", "a"), ("abc", "", "1,000", "b")]
    assert plain(table(("ID", "HOST", "N", "WHY"), rows, 80, numbers=("N",))) == [
        "  ID        N  WHY",
        "  修复      7  a",
        "  abc   1,000  b",
    ]


def test_a_pipe_gets_the_last_column_whole():
    assert plain(table(("ID", "WHY"), [("1", "x" * 500)], None, prose=("WHY",)))[1] == "  1   " + "x" * 500


def test_later_lines_of_a_text_are_indented():
    assert plain(paragraph([Span("said ")], "one\nrun ended", None)) == ["said one", "     run ended"]


def test_figures():
    amounts = 0, 999, 1000, 1250_000, 99_960, 999_999, 10**9
    assert list(map(figures.amount, amounts)) == ["0", "999", "1k", "1.2M", "100k", "1M", "1B"]
    assert list(map(figures.duration, (-3, 59.9, 61, 3660, 90_000))) == ["0s", "59s", "1m01s", "1h01m", "1d01h"]
