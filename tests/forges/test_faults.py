"""Lost replies, races, queues and the cost of polling, which only a stand-in can stage."""

import pytest

from symphony.daemon.landing.performer import Performer
from symphony.errors import TrackerError
from symphony.forges.watch import HEADS_IN_TURN
from symphony.landing.steps import Merge
from symphony.model.change import Merged, Method, Obstacle, PullState, Queued, Rerun, Role
from tests.forges.steps import BRANCH, merge_when_ready, published, quieten, states
from tests.trackers.polling import requests_during


def test_a_write_whose_reply_is_lost_happens_once(stand_in):
    def lose(request, reply):
        return (502, {}, b"") if request.method != "GET" and "graphql" not in request.target else None

    forge, stand_in.server.spoil = stand_in.open(), lose
    pull = published(stand_in, forge)
    forge.reply(pull.number, "Done.", "marker")
    assert forge.merge(pull.number, pull.head, Method.SQUASH) == Merged(pull.head, stand_in.tip("main"))
    assert len(stand_in.pulls()) == len(forge.read(pull.number).remarks) == 1


def test_mergeability_that_is_not_computed_yet_is_no_conflict(stand_in):
    forge = stand_in.open()
    pull = published(stand_in, forge)
    stand_in.server.pulls[pull.number].unchecked_reads = 2
    assert forge.merge(pull.number, pull.head, Method.SQUASH).obstacle is Obstacle.NOT_READY
    assert isinstance(merge_when_ready(forge, pull), Merged)


def test_a_push_just_before_the_merge_is_not_merged(stand_in):
    forge, base = stand_in.open(), stand_in.tip("main")
    pull = published(stand_in, forge)

    def push_once_read(request, reply):
        if request.parts[-1] == str(pull.number) and stand_in.tip(BRANCH) == pull.head:
            stand_in.commit("unseen", branch=BRANCH)
            stand_in.server.pulls[pull.number].unchecked_reads = 0

    stand_in.server.spoil = push_once_read
    assert forge.merge(pull.number, pull.head, Method.SQUASH).obstacle is Obstacle.HEAD_MOVED
    assert stand_in.tip("main") == base and any(request.status == 409 for request in stand_in.server.requests)


def test_a_forks_branch_of_the_same_name_is_not_taken_over(stand_in):
    stand_in.commit("feature", branch=BRANCH, start="main")
    foreign = stand_in.server.open_pull(BRANCH, "main", "Theirs", from_fork=True)
    assert stand_in.open().publish(BRANCH, "main", "Ours", "/close").state is PullState.OPEN
    assert foreign.title == "Theirs" and len(stand_in.pulls()) == 2


def test_a_failed_job_runs_again_once(stand_in):
    forge = stand_in.open()
    head = stand_in.fail_job("main", "")
    (failed,) = forge.checks(head)
    assert [stand_in.open().rerun(failed) for _ in range(2)] == [Rerun.STARTED] * 2
    checks = forge.checks(head)
    assert states(checks) == {"tests": "pending"} and failed.id not in [check.id for check in checks]
    assert sum(request.method == "POST" for request in stand_in.server.requests) == 1


def test_a_queue_takes_a_change_once_and_says_why_it_gave_it_back(stand_in):
    stand_in.server.has_queue = True
    forge, base = stand_in.open(), stand_in.tip("main")
    pull = published(stand_in, forge)
    assert forge.protection("main").has_queue
    assert [merge_when_ready(forge, pull) for _ in range(2)] == [Queued()] * 2 and len(stand_in.server.queue) == 1
    stand_in.let_timestamps_settle()
    assert forge.poll([pull.number]).pull_requests[0].queued
    tested = stand_in.server.run_queue(passes=False)
    (dropped,) = forge.poll([pull.number]).pull_requests
    assert not dropped.queued and dropped.removal.commit == tested
    assert states(forge.checks(tested)) == {"tests": "failed"}
    assert dropped.removal.reason in ("failed checks", "the pipeline did not succeed")

    merge_when_ready(forge, pull)
    for _ in range(2):
        forge.dequeue(pull.number)
    assert forge.read(pull.number).removal.id != dropped.removal.id and stand_in.tip("main") == base
    merge_when_ready(forge, pull)
    stand_in.server.run_queue()
    assert forge.merge(pull.number, pull.head, Method.SQUASH) == Merged(pull.head, stand_in.tip("main"))


def test_a_change_that_a_queue_takes_and_gives_back_between_two_polls_is_news(stand_in):
    stand_in.server.has_queue = True
    forge = stand_in.open()
    pull = published(stand_in, forge)
    quieten(stand_in, forge, [pull.number])
    merge_when_ready(forge, pull)
    assert forge.read(pull.number).queued
    stand_in.server.run_queue(passes=False)
    (dropped,) = forge.poll([pull.number]).pull_requests
    assert dropped.removal and not dropped.queued


@pytest.mark.parametrize("count", [10, 100])
def test_a_quiet_poll_follows_the_awaited_checks_and_not_the_open_changes(stand_in, count):
    head = stand_in.commit("feature", branch=BRANCH, start="main")
    numbers = [stand_in.server.open_pull(BRANCH, "main").number for _ in range(count)]
    stand_in.report(head, "tests", "pending")
    stand_in.server.skew_s += 600
    forge = stand_in.open()
    assert len(forge.poll(numbers).pull_requests) == count
    forge.poll(numbers)
    assert len(requests_during(stand_in, lambda: forge.poll(numbers))) == 2
    waiting = requests_during(stand_in, lambda: forge.poll(numbers, [head]))
    assert len(waiting) == 3 and [request.status for request in waiting[1:]] == [304, 304]

    for number in numbers:
        stand_in.comment(number, "maintainer", "Rename it.")
    assert len(forge.poll(numbers).pull_requests) == count
    assert not requests_during(stand_in, lambda: forge.poll([]))


def green_heads(site, count):
    heads = [site.commit(f"file{number}", branch=f"symphony/{number}", start="main") for number in range(count)]
    numbers = [site.server.open_pull(f"symphony/{number}", "main").number for number in range(count)]
    for head in heads:
        site.report(head, "tests", "passed")
    site.server.skew_s += 600
    forge = site.open()
    for _ in range(2):
        forge.poll(numbers)
    return forge, numbers, heads


def test_one_list_shows_which_green_head_has_failed(stand_in):
    forge, numbers, heads = green_heads(stand_in, HEADS_IN_TURN + 2)
    assert len(requests_during(stand_in, lambda: forge.poll(numbers))) == 2
    stand_in.report(heads[-1], "tests", "failed")
    assert {head: states(checks) for head, checks in forge.poll(numbers).checks.items()} == {
        heads[-1]: {"tests": "failed"}
    }
    assert not forge.poll(numbers).checks


def test_a_token_that_gets_no_such_list_reads_a_few_heads_in_turn(make_site):
    (site := make_site("github")).server.fine_grained = True
    forge, numbers, heads = green_heads(site, HEADS_IN_TURN + 2)
    first, second = (forge.poll(numbers).checks.keys() for _ in range(2))
    assert len(first) == len(second) == HEADS_IN_TURN and first | second == set(heads)


def test_a_head_that_has_failed_since_it_was_last_read_is_not_merged(stand_in):
    forge, (number,), (head,) = green_heads(stand_in, 1)
    step = Merge("key", forge.read(number), forge.checks(head, number), None, Method.SQUASH)
    stand_in.report(head, "tests", "failed")
    outcome = Performer(None, forge, None, None).perform(step, None, None)
    assert states(outcome.checks[head]) == {"tests": "failed"} and not outcome.entries
    assert stand_in.server.pulls[number].state == "open"


def test_what_a_failed_poll_missed_comes_with_the_next(stand_in):
    forge, server = stand_in.open(), stand_in.server
    number = published(stand_in, forge).number
    quieten(stand_in, forge, [number])
    stand_in.comment(number, "maintainer", "Rename it.")
    server.fault = lambda: (502, {}, b"")
    with pytest.raises(TrackerError):
        forge.poll([number])
    server.fault = lambda: None
    server.spoil = lambda request, reply: (200, {}, [7]) if request.parts[-1] in ("comments", "notes") else None
    assert "repository.api_url" in forge.poll([number]).problems[number]
    server.spoil = lambda request, reply: None
    assert forge.poll([number]).pull_requests[0].remarks


def test_neither_a_reader_nor_a_bot_is_a_member(stand_in):
    bot = {"github": "review[bot]", "gitlab": "project_42_bot_1f"}[stand_in.kind]
    number = published(stand_in, stand_in.open()).number
    for author in ("reader", bot):
        stand_in.comment(number, author, "Rename it.")
    assert [remark.role for remark in stand_in.open([bot]).read(number).remarks] == [Role.STRANGER, Role.REVIEWER]
