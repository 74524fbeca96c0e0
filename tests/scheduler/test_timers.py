import math
import random

from symphony.scheduler.state.timers import Timers


def test_timers_agree_with_a_plain_table_and_keep_little_that_no_longer_stands():
    chance, timers, table = random.Random(1), Timers(), {}
    for now in range(5000):
        key, at = str(chance.randrange(20)), now + chance.choice([1, 5, 40, 100_000, math.inf])
        timers.set(key, at)
        table[key] = at
        assert timers.soonest() == min(table.values())
        assert set(timers.due(now)) == {key for key, at in table.items() if at <= now}
        assert len(timers._heap) <= 40
