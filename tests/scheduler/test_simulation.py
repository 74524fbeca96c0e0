from collections import Counter

from tests.scheduler.simulation import simulate


def test_the_rules_hold_whatever_happens():
    seen = Counter()
    for seed in range(25):
        print("seed", seed)
        seen += simulate(seed, steps=1000)
    assert seen.keys() >= {"crash", "Launch", "Wake", "SyncComments", "Archive", "Announce", "held", "asked", "stopped"}
    assert seen.keys() >= {"day_usd", "wait usd", "day_tokens", "wait tokens"}
    assert seen.keys() >= {"wait repository", "changed repository", "moved up", "ran past a hold"}
    caps = [f"{whose}'s {unit}" for whose in ("workflow", "route", "day") for unit in ("tokens", "usd")]
    assert seen.keys() >= {"ran past another's hold", *(f"stopped at the {cap}" for cap in (*caps, "shared cap"))}
