import json
import logging

import pytest

from symphony.daemon import logs


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 1000)
    monkeypatch.setattr(logging.getLogger("symphony"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("symphony"), "propagate", False)
    logs.start(str(tmp_path / "logs"))
    sinks = list(logging.getLogger("symphony").handlers)

    def write(*messages):
        for message in messages:
            logs.log(logging.INFO, message)
        for sink in sinks * 2:  # a failing file logs a line of its own
            sink.backlog.join()

    return write


def test_the_newest_lines_are_kept_in_a_few_files(write, tmp_path):
    write(*map(str, range(200)))
    files = sorted((tmp_path / "logs").iterdir(), reverse=True)
    kept = [int(json.loads(line)["message"]) for file in files for line in file.read_text().splitlines()]
    assert len(files) == logs.FILES_KEPT and all(file.stat().st_size <= 1000 for file in files)
    assert kept == list(range(kept[0], 200))


def test_a_failing_file_is_reported_once_and_taken_up_again(write, tmp_path, capfd):
    (file := tmp_path / "logs" / logs.FILE_NAME).mkdir(parents=True)
    write("one", "two")
    file.rmdir()
    write("three")
    assert capfd.readouterr().err.count("log file failed") == 1
    assert json.loads(file.read_text())["message"] == "three"
