import pytest

from symphony.forges.location import TOKEN_VARIABLES
from symphony.http import client
from tests.support.forges.sites import SITES, STAND_INS


@pytest.fixture(autouse=True)
def isolated_and_quick(monkeypatch):
    for names in TOKEN_VARIABLES.values():
        for name in names:
            monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(client, "RETRY_WAIT_S", 0)


@pytest.fixture
def make_site(tmp_path):
    sites = []

    def make(kind):
        sites.append(SITES[kind](tmp_path))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture(params=SITES)
def site(request, make_site):
    return make_site(request.param)


@pytest.fixture(params=STAND_INS)
def stand_in(request, make_site):
    return make_site(request.param)
