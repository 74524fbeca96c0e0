"""The scheduler's seeded simulation at length: STEPS (default a million), 2,000 to a seed."""

import sys
from collections import Counter

from tests.scheduler.simulation import simulate

STEPS_PER_SEED = 2000

if __name__ == "__main__":
    steps, seen = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Counter()
    for seed in range(1000, 1000 + steps // STEPS_PER_SEED):
        try:
            seen += simulate(seed, STEPS_PER_SEED)
        except AssertionError:
            print("failed with seed", seed)
            raise
    print(f"{steps:,} steps, no rule broken:", dict(seen))
