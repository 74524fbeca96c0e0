import gc

import pytest
from codex_cli_bin import bundled_codex_path

from symphony.demo.model import ModelReply, write_codex_home
from tests.support.scripted_responses import RecordedModel
from tests.support.stage import Stage


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the tests


@pytest.fixture
def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    stage.close()
    if (stage.folder / "daemon.log").exists():
        print(f"--- the end of the daemon's output ({stage.folder})\n{stage.output()[-4000:]}")
        assert "Traceback" not in stage.output()


@pytest.fixture
def model(stage):
    """Puts the real Codex on the stage. Assign `model.script` before the daemon starts."""
    with RecordedModel(lambda request: ModelReply()) as model:
        stage.env["CODEX_HOME"] = str(write_codex_home(stage.folder / "home" / ".codex", model.base_url))
        stage.codex = f"{bundled_codex_path()} app-server"
        stage.configure()
        yield model
        stage.end_processes()
