from dataclasses import replace

import pytest
from msgspec import structs

from symphony.tasks import publication
from symphony.tasks.entries import (
    StopConfirmed,
    StopUnconfirmed,
)
from tests.support.task_world import World


@pytest.fixture
def world():
    world = World.authorized(budget_ms=100_000)
    world.tick_s = 0.001
    return world


def used_s(world, after_s=0):
    world.now += after_s
    return round(world.poll().used_ms / 1000)


def test_nothing_is_charged_before_the_first_run(world):
    assert used_s(world, 500) == 0


def test_runs_backoff_and_dependencies_are_charged_once_across_attempts(world):
    world.start()
    assert used_s(world, 10) == used_s(world) == 10
    world.stop(failure="crash")
    assert used_s(world, 61) == 71
    world.start()
    world.decide("restrict", kind="dependency", condition={"kind": "issue", "number": 2})
    world.stop()
    assert used_s(world, 9) == 80


@pytest.mark.parametrize(
    "wait",
    [
        lambda world: world.say("Please pause this task."),
        lambda world: world.deliver(),
        lambda world: world.record(publication.question(world.poll(), "Which?")),
    ],
)
def test_waiting_for_a_person_is_free_only_after_the_confirmed_stop(world, wait):
    world.start()
    wait(world)
    world.record(StopUnconfirmed(world.run, "no answer"))
    assert used_s(world, 20) == 20
    world.stop()
    assert used_s(world, 5000) == 20


def test_wait_for_a_person_is_free_from_the_stop_on_though_no_daemon_saw_it(world):
    world.start()
    world.record(publication.question(world.poll(), "Which?"))
    world.journal.append(StopConfirmed(world.run, at=world.now + 7))
    assert used_s(world, 86_400) == 7


@pytest.mark.parametrize(
    ("change", "state"), [({"hold": "it is idle"}, "waiting"), ({"awaits_operator": True}, "ready")]
)
def test_wait_for_an_operator_is_free_and_left_to_the_scheduler(world, change, state):
    world.start()
    world.settings = replace(world.settings, **change)
    assert (world.stop().state, world.poll().objection, used_s(world, 50)) == (state, None, 0)


def test_outage_uses_up_the_budget_but_not_its_extension(world):
    world.start()
    world.now += 86_400
    world.decide("budget", add_ms=50_000)
    assert (world.stop().state, used_s(world), world.poll().limit_ms) == ("ready", 100, 150_000)
    assert used_s(world, 50) == 150 and world.kinds() == ["budget"]


def test_each_exhaustion_is_announced_once_after_the_stop(world):
    for _ in range(2):
        world.start()
        world.now += 100
        assert world.poll().objection and not world.post_notices()
        world.stop()
        assert "budget 1h" in world.post_notices()[0]["body"] and not world.post_notices()
        world.decide("budget", add_ms=100_000)


def test_default_budget_is_frozen_at_the_first_run():
    world = World.authorized(budget_ms=None)
    world.settings = replace(world.settings, default_budget_ms=5000)
    world.start()
    world.settings = replace(world.settings, default_budget_ms=9000)
    world.stop()
    assert world.start().limit_ms == 5000


def test_backwards_clock_stops_for_a_decision_and_grants_no_time(world):
    world.start()
    assert used_s(world, 70) == 70
    gitlabs_now = world.now
    world.now -= 3600
    assert (used_s(world), world.kinds()) == (70, ["clock"])
    world.stop()
    assert world.kinds() == ["clock"]
    ours, world.now = world.now, gitlabs_now
    world.decide("release", restrictions=["clock"])
    world.now = ours
    assert (world.poll().state, used_s(world)) == ("ready", 70)


def test_deadline_runs_on_during_a_pause():
    world = World.authorized(deadline=1_800_000_100_000)
    world.say("Please pause this task.")
    world.now += 100
    world.say("Please resume execution.")
    assert world.kinds() == ["deadline"]


@pytest.mark.parametrize(
    "decide",
    [
        World.rework,
        lambda world: world.say("Please resume execution."),
        lambda world: world.decide("release", restrictions=["incident"]),
    ],
)
def test_second_failure_is_an_incident_and_a_decision_resets_nothing(world, decide):
    world.start()
    world.stop()
    assert world.fail().state == "ready"
    assert world.fail().labels == {"symphony:failed"}
    world.decide("budget", add_ms=1)
    assert "Incident" in world.post_notices()[0]["body"] and world.kinds() == ["incident"]
    decide(world)
    assert (world.poll().state, used_s(world)) == ("ready", 2)
    assert (world.fail().labels, world.poll().history.failures) == ({"symphony:failed"}, 3)


@pytest.mark.parametrize("seen_in_time", [True, False])
def test_rework_from_before_a_failure_does_not_recover_it(world, seen_in_time):
    world.fail()
    world.start()
    rework = world.rework()
    if not seen_in_time:
        world.notes.remove(rework)
    world.poll()
    world.now += 1
    world.stop(failure="stall")
    world.notes.append(rework)
    assert world.kinds() == ["incident"]


def test_decision_after_the_notice_clears_an_incident_though_our_clock_is_ahead(world):
    world.fail()
    world.fail()
    world.journal[-2] = structs.replace(world.journal[-2], at=world.journal[-2].at + 600)
    world.post_notices()
    world.say("Please resume execution.")
    assert world.kinds() == []


def test_possibly_live_thread_stays_an_incident_whatever_is_decided(world):
    world.start()
    world.record(StopUnconfirmed(world.run, "host unreachable"))
    world.rework()
    task = world.poll()
    assert (task.state, task.labels, task.available) == ("waiting", {"symphony:running", "symphony:failed"}, ())
    assert world.stop().state == "ready"


def test_late_stop_of_another_run_finalizes_nothing(world):
    world.fail()
    world.start()
    task = world.record(StopConfirmed(world.run - 1, failure="late"))
    assert (task.state, task.history.failures) == ("running", 1)


def test_incident_label_wins_then_review_then_blocked(world):
    world.say("Please pause this task.")
    assert world.poll().labels == {"symphony:blocked"}
    world.deliver()
    assert world.poll().labels == {"symphony:review"}
    world.fail()
    assert world.fail().labels == {"symphony:failed"}
