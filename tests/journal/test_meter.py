from symphony.journal.meter import Balance, Meter
from symphony.journal.pool import Member, Pool
from symphony.model.caps import Unit

TOKENS, USD = Unit


def test_workers_share_a_balance_that_starts_over_with_the_day(tmp_path):
    daemon, one, other = (Meter(str(tmp_path)) for _ in range(3))
    daemon.set(Balance("monday", spent={TOKENS: 130, USD: 7}, caps={TOKENS: 100, USD: 10}, forgiven={TOKENS: 100}))
    one.charge("monday", {TOKENS: 30, USD: 2})
    other.charge("tuesday", {TOKENS: 100})
    assert one.read("monday").spent == {TOKENS: 160, USD: 9} and not one.reached_cap(one.read("monday"))
    assert one.reached_cap(one.read("tuesday")) == "token cap"
    other.charge("monday", {USD: 1})
    assert one.reached_cap(one.read("monday")) == "cap in dollars"


def test_a_shared_cap_counts_the_workers_of_every_workflow(tmp_path):
    folder, meters = str(tmp_path / "not utf-8 \udcff"), []
    for name in "a\udcff":
        (tmp_path / name).mkdir()
        pool = Pool(folder, str(tmp_path / name))
        pool.join()
        pool.publish(Member(pool.state))
        meters.append(Meter(pool.state))
        meters[-1].set(Balance("monday", spent={USD: 3}, shared_caps={USD: 10}, pool=folder))
    one, other = meters
    one.charge("monday", {USD: 3})
    assert not one.reached_cap(one.read("monday"))
    other.charge("monday", {USD: 1})
    assert one.reached_cap(one.read("monday")) == "shared cap in dollars" and not one.reached_cap(one.read("tuesday"))
