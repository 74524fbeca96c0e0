import pytest

from tests.landing.simulation import Rechecked, Simulation


@pytest.mark.parametrize("first", range(0, 36, 12))
def test_every_change_lands_on_evidence_and_the_base_stays_green(first):
    for seed in range(first, first + 12):
        kind = Simulation if seed % 4 else Rechecked
        try:
            kind(seed).run()
        except Exception as error:
            raise AssertionError(f"{kind.__name__}({seed}) failed") from error
