"""limits.yaml, which binds all of one user's workflows together."""

import os
from dataclasses import dataclass
from typing import Annotated, ClassVar

from symphony.workflow import rules
from symphony.workflow.project.location import usual_state_home

MAX_FILE_BYTES = 64 * 1024


@dataclass(frozen=True)
class SharedLimits:
    """What all workflows may have between them."""

    max_concurrent_agents: Annotated[int | None, rules.POSITIVE] = None
    max_tokens_per_day: Annotated[int, rules.COUNT] = 0
    max_usd_per_day: Annotated[float, rules.DOLLARS] = 0

    UNKNOWN_KEY: ClassVar[str] = "is no shared limit"  # ignoring a misspelt one would lift it
    EMPTY_KEY: ClassVar[str] = "has no value. To lift that limit, remove the line"


def limits_path() -> str:
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.abspath(os.path.join(home, "symphony", "limits.yaml"))


def pool_folder() -> str:
    """It does not follow XDG_STATE_HOME, which a shell and a service may set differently."""
    return os.path.join(usual_state_home(), "shared")


def load_limits(path: str) -> SharedLimits:
    # The scheduler's state has the class above, and `status` must not wait for pydantic.
    from symphony.workflow import front_matter
    from symphony.workflow.keys import Key

    document = front_matter.parse_yaml(front_matter.read_text(path, MAX_FILE_BYTES), path)
    limits: SharedLimits = Key(path, document).read(SharedLimits, document.fields)
    return limits
