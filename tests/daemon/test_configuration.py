from dataclasses import replace

import pytest
from msgspec import structs

from symphony.daemon.configuration import Configuration
from symphony.model.entries.waits import Relabelled
from symphony.model.record import Record
from symphony.model.routing import Traits
from symphony.workflow.loader import load_workflow

WORKFLOW = """---
repository: {url: /srv/app.git, base: main, merge: auto, verify: make}
routes:
  - {when: {label: careful}, repository: {merge: manual}}
---
Work.
"""
CAREFUL = ("careful",)


@pytest.mark.parametrize(
    ("dispatched", "by_people", "shown", "merge"),
    [
        ((), (), (), "auto"),
        (CAREFUL, (), (), "manual"),
        ((), CAREFUL, (), "manual"),
        ((), (), CAREFUL, "manual"),
    ],
)
def test_the_strictest_labels_decide_how_a_change_merges(configuration, tmp_path, dispatched, by_people, shown, merge):
    (issue,) = configuration.tracker.find(["TASK-1"])
    (tmp_path / "WORKFLOW.md").write_text(WORKFLOW)
    routed = Configuration(load_workflow(str(tmp_path / "WORKFLOW.md")))
    routing = routed.scheduling.router.choose(Traits(dispatched)).routing
    record = Record(routing=structs.replace(routing, traits=Traits(dispatched)))
    record.relabelled = Relabelled(Traits(shown), Traits(by_people), read_at=0)
    assert routed.policy_of(record, replace(issue, labels=shown)).merge == merge
