import itertools
import json

import pytest

from symphony.cli.output.log_files import read_log
from symphony.daemon.logs import FILE_NAME


class Log:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / FILE_NAME

    def write(self, *messages, raw=""):
        with self.path.open("a") as file:
            file.writelines(json.dumps({"time": "", "level": "info", "message": m}) + "\n" for m in messages)
            file.write(raw)

    def rotate(self):
        names = [self.path, *(self.folder / f"{FILE_NAME}.{age}" for age in range(1, 5))]
        for newer, older in reversed(list(itertools.pairwise(names))):
            if newer.exists():
                newer.replace(older)


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path)


def news(batches):
    return [event["message"] for batch in itertools.takewhile(bool, batches) for event in batch]


@pytest.mark.parametrize(
    ("last", "expected"), [(1, [4]), (2, [3, 4]), (3, [2, 3, 4]), (9, [1, 2, 3, 4]), (0, [1, 2, 3, 4])]
)
def test_the_backlog_spans_rotated_files(log, last, expected):
    log.write(1, 2)
    log.rotate()
    log.write(3, 4)
    assert news(read_log(str(log.folder), last)) == expected


def test_following_misses_nothing_through_rotations(log):
    batches = read_log(str(log.folder), 10)
    assert news(batches) == []
    log.write(1)
    assert news(batches) == [1]
    for number in (2, 3, 4):
        log.write(number)
        log.rotate()
    assert news(batches) == [2, 3, 4]
    log.write(5)
    assert news(batches) == [5]


def test_a_line_waits_until_it_is_whole_and_a_damaged_one_is_skipped(log):
    log.write(raw='{"time": "", "lev\n[]\n{"time": "", "level": "info", ')
    batches = read_log(str(log.folder), 0)
    assert news(batches) == []
    log.write(raw='"message": 1}\n')
    assert news(batches) == [1]
