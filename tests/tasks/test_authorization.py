import pytest

from symphony.tasks.entries import (
    AuthorizerProved,
)
from symphony.tasks.gitlab import notices
from tests.support.task_world import ACCEPTOR, BOT, OWNER, STRANGER, World, digest, reference, trailer


def refusal(world):
    task = world.poll()
    assert (task.state, task.available, task.labels) == ("waiting", (), {"symphony:blocked"})
    return task.objection


def test_candidate_alone_grants_nothing_and_the_engine_keeps_off_the_issue():
    task = World().poll()
    assert (task.state, task.labels, task.contract) == ("waiting", frozenset(), None)
    assert not list(notices.due(task))


def test_ready_label_binds_the_candidate():
    world = World.authorized()
    task = world.poll()
    assert (task.state, task.objection, task.labels, task.contract) == ("ready", None, frozenset(), world.contract)
    assert task.proof.note_ref == reference(world.candidate)
    assert world.poll().entries == []


def test_only_the_sole_assignee_authorizes():
    for assignees, actor in (([OWNER], STRANGER), ([OWNER, ACCEPTOR], OWNER), ([], OWNER), ([STRANGER], STRANGER)):
        world = World()
        world.assignees = assignees
        world.authorize(actor)
        assert "only the sole assignee" in refusal(world)


@pytest.mark.parametrize("field", ["user", "created_at"])
def test_missing_actor_or_time_needs_a_versioned_note(field):
    world = World()
    world.authorize()[field] = None
    assert "does not say who added the label, or when" in refusal(world)
    world.authorize_by_note()
    assert world.poll().state == "ready"


def test_candidate_must_be_unique_earlier_unchanged_and_timed():
    def tie_with_label(world):
        world.tick_s = 0

    def tie_with_twin(world):
        world.tick_s = 0
        world.propose()
        world.tick_s = 1

    for flaw, complaint in (
        (tie_with_label, "times do not prove"),
        (tie_with_twin, "times do not prove"),
        (lambda world: world.edit(world.candidate), "edited"),
        (lambda world: world.react(world.candidate), "reaction"),
        (lambda world: world.candidate.update(created_at=None), "times do not prove"),
        (lambda world: world.notes.clear(), "no authorize candidate precedes"),
    ):
        world = World()
        flaw(world)
        world.authorize()
        assert complaint in refusal(world)


def test_old_label_cannot_authorize_a_later_candidate():
    world = World(propose=False)
    world.authorize()
    world.propose()
    assert "no authorize candidate precedes" in refusal(world)

    world = World.authorized()
    world.describe("Another goal.")
    world.propose()
    assert "not the version that was authorized" in refusal(world)


def test_unusable_newest_candidate_does_not_fall_back_to_an_older_one():
    world = World()
    world.edit(newest := world.propose())
    world.authorize()
    assert f"note {newest['id']}" in refusal(world)
    world.notes.remove(newest)
    assert refusal(world)


def test_strangers_candidate_cannot_smuggle_in_a_later_description():
    world = World()
    honest = world.description
    world.describe("Drop the database.")
    planted, wanted = world.propose(STRANGER), world.description
    world.description = honest
    world.authorize()
    world.description = wanted
    assert refusal(world) and "no part" in world.why_ignored(planted)


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.edit(world.candidate),
        lambda world: world.notes.clear(),
        lambda world: world.events.clear(),
        lambda world: world.events[0].update(user=None),
        lambda world: world.describe("Find out why. Progress: half."),
    ],
)
def test_proof_is_checked_again_on_every_reduction(change):
    world = World.authorized()
    world.start()
    change(world)
    assert world.poll().objection.startswith("no authorization is proved")
    assert world.stop().state == "waiting"


def test_reaction_to_a_seen_note_revokes_nothing():
    world = World()
    world.poll()
    world.react(world.candidate)
    world.authorize()
    assert world.poll().state == "ready"

    world = World(propose=False)
    note = world.authorize_by_note()
    world.label("symphony:ready")
    world.poll()
    world.react(note)
    world.contract = reference(note)
    world.decide("budget", add_ms=5)
    assert (world.poll().state, world.poll().limit_ms) == ("ready", 3_600_005)


def test_versioned_note_authorizes_and_the_label_schedules():
    world = World()
    note = world.authorize_by_note()
    assert world.kinds() == ["routing"]
    world.label("symphony:ready", STRANGER)
    assert world.kinds() == ["routing"]

    world.events.clear()
    world.journal.clear()
    world.authorize()
    assert (world.poll().state, world.poll().contract) == ("ready", reference(note))
    world.decide("budget", add_ms=1)
    world.contract = reference(note)
    world.decide("budget", add_ms=2)
    assert world.poll().limit_ms == 3_600_003


@pytest.mark.parametrize(
    "change",
    [
        {"criteria": ["cause"]},
        {"acceptor": "9"},
        {"reviewers": []},
        {"deadline": 1_900_000_000_000},
        {"close_on_conclusion": False},
        {"budget_ms": 1},
        {"deliverables": [{"id": "other", "kind": "report"}]},
        {"dependencies": [{"id": "d", "kind": "mr", "number": 1}]},
    ],
)
def test_note_cannot_install_another_agreement_than_the_block(change):
    world = World(propose=False)
    assert "differs from the description" in world.why_ignored(world.authorize_by_note(**change))
    assert world.poll().agreement is None


def test_note_may_stand_without_a_block_but_never_in_place_of_a_broken_one():
    for description, state in (("Prose only.", "ready"), (World().description * 2, "waiting")):
        for text in (description, description.replace("cause", "effect")):
            world = World(propose=False)
            world.description = text.replace("-->Find", "-->\nFind")
            world.authorize_by_note()
            world.label("symphony:ready")
            assert world.poll().state == state


def test_label_needs_the_block_that_its_candidate_repeats():
    world = World(propose=False)
    world.description = "Prose only."
    world.propose(BOT)
    world.authorize()
    assert "does not repeat" in refusal(world)


def test_edited_authorize_note_grants_nothing():
    world = World(propose=False)
    note = world.authorize_by_note()
    world.label("symphony:ready")
    assert world.poll().state == "ready"
    world.edit(note)
    assert "was edited" in refusal(world)


def test_new_agreement_replaces_the_old_one_and_keeps_its_pauses():
    world = World.authorized()
    world.deliver()
    world.decide("pause", restriction="mine")
    world.poll()
    old = world.contract
    world.describe("A wider goal.", criteria=["all"])
    world.propose()
    world.label("symphony:ready", action="remove")
    world.authorize()
    assert world.kinds() == ["pause"]
    new, world.contract = world.contract, old
    assert "not the authorization" in world.why_ignored(world.decide("resume", restrictions=["mine"]))
    world.contract = new
    world.decide("resume", restrictions=["mine"])
    assert world.poll().available == ("all",)


def test_mistaken_version_does_not_displace_a_sound_authorization():
    world = World.authorized()
    assert "another version" in world.why_ignored(world.authorize_by_note(issue_version=digest("other")))
    assert world.poll().state == "ready"


def test_later_changes_need_the_recorded_authorizer():
    world = World.authorized(acceptor=str(ACCEPTOR))
    world.poll()
    world.assignees = [ACCEPTOR]
    assert "only the authorizer" in world.why_ignored(world.authorize_by_note(ACCEPTOR))
    assert world.kinds() == ["assignee"]


@pytest.mark.parametrize("labels", [[], ["type:mixed"], ["type:research", "type:development"]])
def test_exactly_one_type_label_which_is_the_agreements(labels):
    world = World.authorized()
    world.labels = {"symphony:ready", *labels}
    assert world.kinds() == ["type"]


def test_journal_without_an_agreement_gets_no_inferred_one():
    world = World(propose=False)
    world.labels.add("symphony:ready")
    world.journal.append(AuthorizerProved("7"))
    world.say("Approved." + trailer("contract", world.terms))
    assert "no event shows" in refusal(world)
