"""What a project's owner does in a terminal."""

import os
import subprocess

IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Owner"), ("EMAIL", "owner@example.invalid"))
}


def shell(script, folder):
    env = os.environ | IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True)
