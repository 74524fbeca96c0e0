from symphony.model.change import MergeRefused, Method, Obstacle
from tests.support.gitea import eventually

BRANCH = "symphony/TASK-1"


def published(site, forge, branch=BRANCH, name="feature"):
    site.commit(name, "one\ntwo\n", branch, start="main")
    return forge.publish(branch, "main", "Add the feature", "It adds the feature.")


def merge_when_ready(forge, pull, method=Method.SQUASH):
    def attempt():
        result = forge.merge(pull.number, pull.head, method)
        return None if isinstance(result, MergeRefused) and result.obstacle is Obstacle.NOT_READY else result

    return eventually(attempt)


def quieten(site, forge, numbers):
    forge.poll(numbers)
    site.let_timestamps_settle()
    eventually(lambda: not forge.poll(numbers).pull_requests)


def states(checks):
    """Without GitLab's check for the whole pipeline."""
    return {check.name: check.state.value for check in checks if check.name != "pipeline"}
