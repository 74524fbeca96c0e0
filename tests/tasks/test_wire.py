import random

import pytest

from symphony.tasks import wire
from symphony.tasks.agreements import agreement, decisions
from symphony.tasks.agreements.agreement import Agreement
from symphony.tasks.agreements.facts import Note, seconds
from symphony.tasks.wire import Invalid
from tests.support.task_world import CODE, DEVELOPMENT, MIXED, REPORT, World, contract, digest, reference, trailer

PIECES = [
    "-->",
    "<!--",
    "\n",
    "\r",
    "```",
    "结论",
    '"',
    "\\",
    "symphony-workflow",
    " ",
    "{",
    "}",
    "\u2028",
    wire.MARKER,
]


def test_digest_is_of_compact_sorted_unescaped_json():
    assert wire.canonical({"b": ["结论", 1], "a": None}) == '{"a":null,"b":["结论",1]}'
    assert wire.digest("") == "12ae32cb1ec02d01eda3581b127c1fee3b0dc53572ed6baf239721a03d82e126"


def test_reference_covers_body_times_and_author_but_no_display_name():
    row = World().candidate
    ref = Note.parse(row).ref
    assert ref == reference(row) == Note.parse(row | {"author": {"id": 7, "username": "new", "name": "New"}}).ref
    for change in ({"body": "x"}, {"created_at": "x"}, {"updated_at": "x"}, {"author": {"id": 8}}):
        assert Note.parse(row | change).ref != ref


def test_times_compare_at_their_precision_in_any_zone():
    assert seconds("2026-10-16T08:00:00.001+08:00") == seconds("2026-10-16T00:00:00.001Z")
    assert seconds("2026-10-16T00:00:00.001Z") > seconds("2026-10-16T00:00:00Z")
    assert seconds(None) is seconds("2026-10-16T00:00:00") is None


def test_any_payload_survives_a_trailer_under_any_inert_text():
    chance = random.Random(1)
    for _ in range(500):
        words, text = ("".join(chance.choices(PIECES, k=8)) for _ in range(2))
        block = wire.trailer("workflow", {"text": words})
        assert block.count("-->") == 1
        prose = wire.inert(text).replace("```", "")
        assert wire.read_trailer(f"{prose}\n\n{block}", "workflow") == ("workflow", {"text": words})
        assert not wire.is_marked(prose)


def test_damaged_notes_are_read_or_refused_and_never_crash_the_reducer():
    chance = random.Random(2)
    world = World.authorized(**MIXED)
    world.poll()
    world.deliver()
    world.decide("restrict", kind="dependency", scope=["fix"], condition={"kind": "mr", "number": 3})
    world.rework()
    world.authorize_by_note()
    sound, values = (
        list(world.notes),
        ["null", "[]", "{}", "true", "-1", "1e999", '""', '"\\ud800"', "[{}]", "9" * 5000],
    )
    for _ in range(600):
        body = chance.choice(sound)["body"]
        if chance.random() < 0.7 and (cuts := [at for at, letter in enumerate(body) if letter == ":"]):
            at = chance.choice(cuts)  # gives one key another value
            body = f'{body[:at]}:{chance.choice(values)},"was"{body[at:]}'
        else:
            at = chance.randrange(len(body))
            body = body[:at] + chance.choice(PIECES) + body[at + chance.randrange(3) :]
        world.notes, world.journal = [*sound], []
        world.say(body)
        world.label(chance.choice((wire.READY, wire.REWORK, wire.ACCEPT)))
        world.post_notices()
        world.events.pop()
        assert world.poll().state != "ended"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (trailer("workflow", {}) * 2, "2 symphony blocks"),
        ('<!-- symphony-workflow {"a":1} -->', "separate lines"),
        ("<!-- symphony-workflow\n{}", "separate lines"),
        ('<!-- symphony-workflow\n{"a":1,"a":2}\n-->', "twice"),
        ('<!-- symphony-workflow\n{"a":NaN}\n-->', "not a number"),
        ("<!-- symphony-workflow\n[]\n-->", "JSON object"),
        ('<!-- symphony-workflow\n{"a":' + "[" * 30 + "]" * 30 + "}\n-->", "nested"),
        ("<!-- symphony-workflow\n" + "[" * 100_000 + "\n-->", "not valid JSON"),
        ("<!-- symphony-workflow\n" + " " * 300_000 + "\n-->", "longer than"),
    ],
    ids=lambda value: value[:24],
)
def test_ambiguous_trailers_are_refused(text, complaint):
    assert complaint in decisions.read(text).problem


def test_trailer_is_read_as_people_type_it_but_not_from_a_quote_or_an_example():
    assert wire.read_trailer('Hi\r\n<!-- symphony-workflow \r\n{\r\n "a": 1\r\n}\r\n-->\r\nThanks', "workflow")[1] == {
        "a": 1
    }
    block = trailer("workflow", {"a": 1})
    assert wire.read_trailer(block.replace("\n", "\n> "), "workflow") is None
    assert wire.read_trailer(f"````\n```{block}\n````", "workflow") is None
    assert wire.read_trailer(f"```\ncode\n```{block}", "workflow")


def test_marker_counts_only_as_the_last_line():
    body = wire.marked("Text", "question-1")
    assert wire.is_marked(body) and wire.notice_key(body) == "question-1"
    assert not wire.is_marked(f"{body}\n\nFrankfurt") and not wire.is_marked(f"Frankfurt\n> {wire.MARKER}")


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"type": "chore"}, "type must be"),
        ({"criteria": []}, "at least one"),
        ({"criteria": ["a", "a"]}, "twice"),
        ({"deliverables": [CODE]}, "research task needs a deliverable of kind report"),
        ({"type": "development"}, "kind mr"),
        (MIXED | {"deliverables": [CODE]}, "kind report"),
        ({"deliverables": [REPORT, {"id": "x", "kind": "url"}]}, "mr, report"),
        ({"acceptance_mode": "merge"}, "only for a development task"),
        (MIXED | {"acceptance_mode": "merge"}, "only for a development task"),
        (DEVELOPMENT | {"acceptance_mode": "merge", "deliverables": [CODE, CODE | {"id": "2"}]}, "one merge request"),
        ({"acceptor": None}, "acceptor"),
        ({"reviewers": ["bob"]}, "numeric id"),
        ({"budget_ms": 0}, "positive"),
        ({"budget_ms": True}, "positive"),
        ({"deadline": 2**52}, "deadline"),
        ({"close_on_conclusion": "yes"}, "true or false"),
        ({"dependencies": [{"id": "d", "kind": "mr", "number": 0}]}, "positive"),
        ({"dependencies": [{"id": "d", "kind": "mr", "number": 1, "scope": ["other"]}]}, "criteria of the agreement"),
    ],
)
def test_unsound_agreements_are_refused(terms, complaint):
    with pytest.raises(Invalid, match=complaint):
        agreement.checked(contract(**terms))


def test_defaults_are_separate_acceptance_and_closure_by_a_person():
    terms = Agreement.parse(contract(close_on_conclusion=None, budget_ms=None))
    assert (terms.acceptance_mode, terms.close_on_conclusion, terms.budget_ms) == ("separate", False, None)


def test_contract_checks_itself():
    description = "Goal" + trailer("contract", contract())
    assert agreement.offer(description) == contract() | {"issue_version": digest(description)}
    with pytest.raises(Invalid, match="contract_sha"):
        agreement.described(description.replace("3600000", "7200000"))
