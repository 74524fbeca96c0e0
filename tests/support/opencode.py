"""Finds the real OpenCode."""

import shutil
from pathlib import Path

import pytest


def program():
    if not (found := shutil.which("opencode")):
        pytest.skip("OpenCode is not on PATH. .ci/run installs it, as does `npm install --global opencode-ai`.")
    return Path(found).resolve()
