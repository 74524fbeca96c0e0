import os

import pytest

from symphony.http import client
from symphony.trackers.local import adapter as local
from tests.support.trackers.boards import BOARDS, HOSTED

SETTINGS_FROM_OUTSIDE = (
    "LINEAR_A",
    "GITHUB_",
    "GITLAB_",
    "GITEA_",
    "JIRA_",
    "ASANA_",
    "SSL_CERT_",
    "REQUESTS_CA",
    "CURL_CA",
)


@pytest.fixture(autouse=True)
def isolated_and_quick(monkeypatch):
    for name in list(os.environ):
        if name.startswith(SETTINGS_FROM_OUTSIDE) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(client, "RETRY_WAIT_S", 0)
    monkeypatch.setattr(local, "SAVE_GAP_S", 0.01)


@pytest.fixture
def make_board(tmp_path):
    boards = []

    def make(kind, **options):
        boards.append(BOARDS[kind](tmp_path, **options))
        return boards[-1]

    yield make
    for board in boards:
        board.close()
        assert not (board.server and board.server.unknown)


@pytest.fixture(params=BOARDS)
def board(request, make_board):
    return make_board(request.param)


@pytest.fixture(params=HOSTED)
def hosted(request, make_board):
    return make_board(request.param)
