import base64
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from symphony.tasks.agreements import authority
from symphony.tasks.agreements.authority import Delegation
from symphony.tasks.wire import Invalid
from tests.support.task_world import BOT, OWNER, World, canonical, reference, trailer

KEY = base64.b64encode(bytes(range(32))).decode()
POLICY = Delegation.parse({"principal": "7", "publisher": 8, "public_key": authority.public_key(KEY)})
PROOF = authority.evidence("01234567-89ab-cdef-0123-456789abcdef", "2027-01-15T08:00:00Z", "暂停它")


def signed(world, decision, key=KEY, **changes):
    grant = authority.sign(decision, KEY, POLICY, world.facts(), PROOF, world.now)["authority"]["grant"] | changes
    signature = Ed25519PrivateKey.from_private_bytes(base64.b64decode(key)).sign(canonical(grant).encode())
    payload = decision | {"authority": {"grant": grant, "signature": base64.b64encode(signature).decode()}}
    return "For the owner." + trailer("workflow", payload)


@pytest.fixture
def world():
    return World.authorized(policy=POLICY)


def test_signed_decision_keeps_publisher_and_person_apart(world):
    decision = authority.sign(world.decision("pause"), KEY, POLICY, world.facts(), PROOF, world.now)
    assert decision["authority"]["grant"]["repository"] == "gitlab.example/team/project"
    note = world.say("Paused." + trailer("workflow", decision), BOT)
    source = next(source for source in world.poll().history.sources if source.action == "pause")
    assert (source.actor, source.publisher, source.ref, world.kinds()) == ("7", "8", reference(note), ["pause"])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"key": base64.b64encode(bytes(32)).decode()}, "signature is not valid"),
        ({"schema": True}, "another schema"),
        ({"principal": "9"}, "another principal"),
        ({"publisher": "9"}, "another publisher"),
        ({"repository": "gitlab.example/team/other"}, "another repository"),
        ({"issue": 2}, "another issue"),
        ({"issued_at": 1_800_000_003 - 301}, "five minutes"),
        ({"issued_at": 1_800_000_003 + 61}, "five minutes"),
        ({"evidence": PROOF | {"request": "Other words."}}, "evidence"),
        ({"evidence": None}, "evidence"),
    ],
)
def test_grant_must_match_in_every_part(world, change, complaint):
    assert complaint in world.why_ignored(world.say(signed(world, world.decision("pause"), **change), BOT))
    assert world.kinds() == []


@pytest.mark.parametrize("age_s", [300, -60])
def test_edges_of_the_window(world, age_s):
    world.say(signed(world, world.decision("pause"), issued_at=1_800_000_003 - age_s), BOT)
    assert world.kinds() == ["pause"]


def test_note_must_be_the_publishers_unedited_and_carry_the_signed_payload(world):
    world.edit(pause := world.say(signed(world, world.decision("pause")), BOT))
    assert "unedited" in world.why_ignored(pause)
    body = signed(world, world.decision("budget", add_ms=1))
    assert "configured publisher" in world.why_ignored(world.say(body, OWNER))
    assert "another decision" in world.why_ignored(world.say('"add_ms":9'.join(body.rsplit('"add_ms":1', 1)), BOT))
    world.edit(note := world.say(body, BOT))
    assert "was edited" in world.why_ignored(note)
    assert "only the authorizer" in world.why_ignored(world.decide("budget", BOT, add_ms=1, actor="7"))
    assert world.poll().limit_ms == 3_600_000


def test_copies_count_once_and_cannot_replace_the_pinned_note():
    world = World(propose=False, policy=POLICY)
    body = signed(world, world.offer())
    first, copy = world.say(body, BOT), world.say(body, BOT)
    world.label("symphony:ready", BOT)
    assert (world.poll().state, world.poll().contract) == ("ready", reference(first))
    assert "copy" in world.why_ignored(copy)
    world.edit(copy)
    assert world.poll().state == "ready"
    world.notes.remove(first)
    world.say(body, BOT)
    assert world.kinds() == ["authorization"]


def test_policy_gives_old_notes_no_new_authority_and_takes_its_own_away():
    world = World(propose=False)
    note = world.say(signed(world, world.offer()), BOT)
    world.label("symphony:ready")
    assert "no delegated_authority" in world.why_ignored(note)
    plain, world.settings = world.settings, replace(world.settings, delegation=POLICY)
    assert world.kinds() == ["authorization"]
    world.say(signed(world, world.offer()), BOT)
    assert world.kinds() == []
    world.settings = plain
    assert "no longer configured" in world.poll().objection


def test_principal_must_be_the_configured_assignee():
    world = World.authorized(policy=replace(POLICY, principal="10"))
    assert "configured assignee" in world.why_ignored(world.say(signed(world, world.decision("pause")), BOT))


def test_unusable_keys_are_named(world):
    with pytest.raises(Invalid, match="public_key must be 32 bytes"):
        Delegation.parse({"principal": 7, "publisher": 8, "public_key": "short"})
    with pytest.raises(Invalid, match="does not belong"):
        authority.sign({}, authority.new_key(), POLICY, world.facts(), PROOF, 0)
