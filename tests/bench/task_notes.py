"""What a poll that brings nothing new costs for a task with many notes: python -m tests.bench.task_notes"""

import contextlib
import statistics
import tempfile
import time

from symphony.tasks.gitlab.effects import reconcile
from symphony.tasks.handle import TaskHandle, TaskSetup
from symphony.trackers.registry import open_tracker
from symphony.workflow.settings import Settings, StateSettings, TrackerSettings
from tests.support.task_people import Task
from tests.support.trackers.gitlab import BOT, OWNER, PROJECT_PATH, STRANGER, GitLab, token

REMARK = "The second measurement does not stop the first from holding, and the cache still looks cold. " * 4


def add_note(task, number, decisions_in_ten):
    if number % 10 >= decisions_in_ten:
        task.say(f"{number}: {REMARK}", (OWNER, STRANGER)[number % 2])
    elif number % 2:
        task.say("Please resume execution.")
    else:
        task.decide("pause", restriction=f"pause-{number}")


def cpu_ms(work, times):
    """Of this thread, which leaves the stand-in out."""

    def once():
        began = time.thread_time()
        work()
        return (time.thread_time() - began) * 1000

    return statistics.median(once() for _ in range(times))


def measure(count, decisions_in_ten):
    with contextlib.closing(GitLab()) as gitlab, tempfile.TemporaryDirectory() as folder:
        task = Task(gitlab)
        for number in range(count):
            add_note(task, number, decisions_in_ten)
        keys = {"api_url": gitlab.url, "project_path": PROJECT_PATH, "api_key": token(BOT), "task_workflow": True}
        settings = Settings(TrackerSettings("gitlab", keys), state=StateSettings(folder))
        handle = TaskHandle(TaskSetup(open_tracker(settings.tracker, folder), settings), task.iid)
        first_ms = cpu_ms(lambda: reconcile(handle, None), 1)
        facts = reconcile(handle, None)[0].facts
        gitlab.requests.clear()
        assert reconcile(handle, None)[0].state == "ready"
        requests, size = len(gitlab.requests), sum(request.size for request in gitlab.requests)
        reduce_ms, poll_ms = cpu_ms(lambda: handle.examine(facts), 15), cpu_ms(lambda: reconcile(handle, None), 15)
    figures = f"{first_ms:.0f}", f"{reduce_ms:.1f}", f"{poll_ms:.1f}", requests, size
    print("".join(f"{value:>14}" for value in (count, f"{decisions_in_ten * 10}%", *figures)))


if __name__ == "__main__":
    titles = "notes", "decisions", "first poll ms", "reduce ms", "quiet poll ms", "requests", "bytes"
    print("".join(f"{title:>14}" for title in titles))
    for count in (500, 5000):
        for decisions_in_ten in (0, 2, 10):
            measure(count, decisions_in_ten)
