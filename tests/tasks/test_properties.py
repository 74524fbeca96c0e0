"""Seeded histories: how the facts arrive changes nothing, and neither do strangers and agents."""

import random
from dataclasses import replace

import pytest

from symphony.tasks import wire
from symphony.tasks.summary import details
from tests.support.task_world import ACCEPTOR, BOT, MIXED, OWNER, REVIEWER, STRANGER, World, reference, trailer

NAMES = ["a", "b", "external_routing", "reopen", "clarification"]


def toggle(world, label, actor):
    if label in world.labels:
        world.label(label, actor, "remove")
    return world.label(label, actor)


def moves(world, chance, actor):
    """All that one person might do, through notes and labels."""
    criteria = chance.choice([["fix"], ["cause"], ["other"]])
    manifests = [reference(note) for note in world.notes if '"manifest","contract"' in note["body"]] or ["note:1@x"]
    return [
        lambda: world.say(chance.choice(["Please pause this task.", "请恢复执行。", "Maybe pause?", "Hello."]), actor),
        lambda: world.say("Please resume execution.", actor),
        lambda: world.decide("pause", actor, restriction=chance.choice(NAMES[:2])),
        lambda: world.decide("release", actor, restrictions=chance.sample(NAMES, 4)),
        lambda: world.decide("restrict", actor, kind="legal", restriction="b", scope=criteria),
        lambda: world.decide("budget", actor, add_ms=chance.randrange(1, 1000)),
        lambda: world.rework(actor, criteria),
        lambda: world.say(trailer("candidate", world.decision("rework", criteria=["fix"], changes=[])), actor),
        lambda: world.decide("manifest", actor, contract=world.contract, items=world.delivered),
        lambda: world.decide("accept", actor, manifest=manifests[-1]),
        lambda: world.decide("cancel", actor, reason="Enough.") if chance.random() < 0.2 else None,
        lambda: toggle(world, "symphony:accept", actor),
        lambda: toggle(world, "symphony:rework", actor),
        lambda: world.say(trailer("workflow", world.offer()), actor),
        lambda: world.propose(actor),
    ]


def live(seed, after_each_step):
    chance = random.Random(seed)
    world = World.authorized(**MIXED, acceptor=str(ACCEPTOR))
    world.delivered = world.items()
    for step in range(chance.randrange(5, 40)):
        roll = chance.random()
        if roll < 0.04:
            world.describe(f"Goal {step}.", **MIXED, acceptor=str(ACCEPTOR))
            world.propose()
            world.label("symphony:ready", action="remove")
            world.authorize()
        elif roll < 0.07:
            toggle(world, "symphony:ready", OWNER)
        elif roll < 0.09:
            world.reopen()
        elif roll < 0.2:
            world.merge_request(9, "merged")
        else:
            chance.choice(moves(world, chance, chance.choice([OWNER, OWNER, ACCEPTOR, REVIEWER])))()
        after_each_step(world)
    return world


def outcome(world):
    task = world.poll()
    assert world.poll().entries == []
    return details(task) | {"ignored": task.ignored}


def test_outcome_does_not_depend_on_polls_pages_or_restarts():
    states = set()
    for seed in range(50):
        chance = random.Random(-seed)

        def poll_now_and_then(world, chance=chance):
            facts = world.facts()
            # Pages come in any order, and events are read before notes, so the newest may be missing.
            notes = dict(chance.sample(list(facts.notes.items()), len(facts.notes)))
            if chance.random() < 0.5:
                world.poll(
                    replace(facts, notes=notes, events=facts.events[: chance.randint(1, len(facts.events))][::-1])
                )

        at_once = outcome(live(seed, lambda world: None))
        assert outcome(live(seed, World.poll)) == at_once == outcome(live(seed, poll_now_and_then)), seed
        states.add((at_once["state"], at_once["conclusion"]))
    assert len(states) == 5


@pytest.mark.parametrize("intruder", [STRANGER, BOT, "agent under the owner's token"])
def test_no_strangers_or_agents_action_grants_anything(intruder):
    for seed in range(30):
        chance = random.Random(-seed)
        world = live(seed, lambda world: None)
        world.engine = intruder if intruder == BOT else OWNER
        for _ in range(8):
            before, notes, events = world.poll(), len(world.notes), len(world.events)
            actor = intruder if intruder in (STRANGER, BOT) else OWNER
            meddling = [
                lambda: toggle(world, "symphony:ready", actor),  # noqa: B023
                lambda: world.react(chance.choice(world.notes)),  # noqa: B023
            ]
            chance.choice(moves(world, chance, actor) + meddling * 3)()
            if actor == OWNER:  # the tools write no label, and mark every note
                del world.events[events:]
                for note in world.notes[notes:]:
                    note["body"] = wire.marked(note["body"])
            after = world.poll()
            assert set(after.available) <= set(before.available), seed
            assert (after.conclusion, after.limit_ms) == (before.conclusion, before.limit_ms), seed
            assert (after.contract, after.rulings.delivery) == (before.contract, before.rulings.delivery), seed
            assert before.rulings.restrictions.keys() <= after.rulings.restrictions.keys(), seed
