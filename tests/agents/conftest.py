import pytest

from tests.support.real_agent import RealAgent


@pytest.fixture
def real(stage):
    agents = []

    def real(kind):
        agents.append(RealAgent(stage, kind))
        agents[-1].model.__enter__()
        return agents[-1]

    yield real
    stage.end_processes()
    for agent in agents:
        agent.model.__exit__()
