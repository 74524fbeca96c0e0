from symphony.journal.meter import Balance, Meter


def test_workers_share_a_balance_that_starts_over_with_the_day(tmp_path):
    daemon, one, other = (Meter(str(tmp_path)) for _ in range(3))
    daemon.set(Balance("monday", cap=100, left=70))
    one.charge("monday", 30)
    other.charge("monday", 25)
    other.charge("tuesday", 1)
    assert (one.left("monday"), one.left("tuesday")) == (15, 99)
    daemon.set(Balance("monday", cap=0, left=None))
    assert one.left("monday") is None
