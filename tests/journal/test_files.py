import os

from symphony.journal import fifo, transcript
from symphony.journal.layout import safe_name


def test_a_sign_of_life_lasts_as_long_as_its_descriptor(tmp_path):
    path = str(tmp_path / "alive")
    assert not fifo.is_held(path)
    held = fifo.hold(path)
    watched = fifo.watch(path)
    assert fifo.is_held(path) and not fifo.has_ended(watched)
    os.close(held)
    assert fifo.has_ended(watched) and not fifo.is_held(path)


def test_a_doorbell_says_whether_anyone_listens(tmp_path):
    path = str(tmp_path / "bell")
    listener = fifo.hold(path)
    assert fifo.ring(path, b"a") and fifo.ring(path, b"b") and fifo.drain(listener) == b"ab"
    os.close(listener)
    assert not fifo.ring(path, b"c")


def test_names_are_safe_and_distinct():
    texts = ["ENG-1", "a/b", "a_b", "..", ".", "", ".git", "x" * 300, "x" * 301, "é", "è"]
    names = [safe_name(text) for text in texts]
    assert len(set(names)) == len(texts) and names[0] == "ENG-1" and names[2] == "a_b"
    assert not any(name.startswith(".") or "/" in name or len(name) > 120 for name in names)


def test_a_transcript_is_bounded_and_can_be_followed_across_rotation(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript, "FILE_BYTES", 500)
    path, seen, cursor = str(tmp_path / "transcript.log"), [], None
    for number in range(100):
        transcript.append(path, "message", str(number))
        if number % 3 == 0:
            events, cursor = transcript.read(path, cursor)
            seen += [int(event["text"]) for event in events]
    assert seen == list(range(100))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1200
    assert [event["text"] for event in transcript.read(path, last=2)[0]] == ["98", "99"]


def test_an_event_cut_short_costs_no_other(tmp_path):
    path = tmp_path / "transcript.log"
    path.write_text('\n{"at": 1, "ki')
    transcript.append(str(path), "message", "whole")
    assert [event["text"] for event in transcript.read(str(path))[0]] == ["whole"]
