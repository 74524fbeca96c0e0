import os
import shutil
from collections import Counter

import pytest
from msgspec.structs import replace

from symphony.journal import fifo
from symphony.journal.layout import StateFolder
from symphony.journal.pool import SILENCE_S, Member, Pool


class Workflow:
    def __init__(self, tmp_path, name):
        (tmp_path / name).mkdir()
        self.pool = Pool(str(tmp_path / "pool"), str(tmp_path / name))
        self.doorbell, self.member, self.workers = self.pool.join(), Member(self.pool.state), {}

    def claim(self, limit, demand, now=100):
        self.member = self.pool.claim(replace(self.member, keys=tuple(self.workers)), limit, demand, now)
        return self.member.spare

    def start(self, key):
        files = StateFolder(self.pool.state).issue(key)
        os.makedirs(files.path)
        self.workers[key] = fifo.hold(files.alive)
        self.member = replace(self.member, keys=tuple(self.workers), spare=self.member.spare - 1)
        self.pool.publish(self.member)

    def end(self, key):
        os.close(self.workers.pop(key))


@pytest.fixture
def three(tmp_path):
    return [Workflow(tmp_path, name) for name in "abc"]


def test_one_slot_goes_round(three):
    served = []
    for step in range(60):
        each = three[[0, 0, 0, 1, 0, 2][step % 6]]  # the first looks most often
        if each.workers:
            each.end(*each.workers)
        if each.claim(1, 5, now=100 + step / 100):
            each.start(str(step))
            each.claim(1, 5, now=100 + step / 100)
            served.append(three.index(each))
        assert sum(len(each.workers) for each in three) <= 1
    last = Counter(served[-9:])
    assert last == {0: 3, 1: 3, 2: 3}, served


def test_a_freed_slot_goes_to_the_workflow_that_has_fewest_and_wakes_it(three):
    a, b, _ = three
    assert a.claim(3, 9) == 3
    for key in "123":
        a.start(key)
    assert b.claim(3, 9) == 0
    a.end("1")
    assert a.claim(3, 9) == 0 and fifo.drain(b.doorbell) and b.claim(3, 9) == 1


def test_two_that_claim_at_once_never_both_keep_the_last_slot(three):
    a, b, _ = three
    publish = a.pool.publish

    def overtaken(member):
        a.pool.publish = publish
        assert b.claim(1, 1) == 1
        publish(member)

    a.pool.publish = overtaken
    assert a.claim(1, 1) == 0


def test_a_dead_daemon_keeps_the_slots_of_its_live_workers_and_no_other(three):
    a, b, _ = three
    assert a.claim(3, 9) == 3
    a.start("1"), a.start("2")
    a.end("2")
    os.close(a.doorbell)
    assert b.claim(3, 9) == 2
    a.end("1")
    assert b.claim(3, 9) == 3


def test_a_frozen_daemon_loses_its_turn(three):
    a, b, _ = three
    assert a.claim(1, 1) == 1 and b.claim(1, 1) == 0
    a.start("1"), a.end("1")
    assert a.claim(1, 1) == 0 and a.claim(1, 1, now=100 + SILENCE_S) == 1


def test_a_lower_limit_takes_back_spare_slots(three):
    assert [three[0].claim(limit, 5) for limit in (4, 2, None)] == [4, 2, 5]


def test_a_workflow_whose_state_has_gone_is_forgotten(three, tmp_path):
    a, b, _ = three
    a.claim(1, 1)
    os.close(a.doorbell)
    shutil.rmtree(a.pool.state)
    assert b.pool.other_states() == [a.pool.state]
    Workflow(tmp_path, "d")
    assert b.pool.other_states() == []
