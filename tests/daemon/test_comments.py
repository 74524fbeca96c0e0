import pytest

from symphony.daemon.comments import CommentSync
from symphony.errors import TrackerError
from symphony.issue import Comment
from symphony.model.entries.waits import WaitBegan
from symphony.model.enums import WaitKind
from symphony.scheduler.plan import SyncComments

QUESTION = WaitBegan(WaitKind.QUESTION, "Which port?", marker="6f1c2a94-8d1e-4b8e-9a53-0c2f4e7d1b66")
REPLY = Comment("1", "8080", "kim", "2999-01-01T00:00:00.000Z", trusted=True)


@pytest.fixture
def sync(configuration, state, store, loop, key):
    comments = CommentSync(state, store, loop)
    store.append(key, [QUESTION])

    def sync():
        state.apply(SyncComments(key))
        comments.sync(key, configuration.reconciler)

    return sync


def test_a_question_whose_post_fails_is_posted_later_and_once(sync, configuration, state, loop, key):
    record = state.records[key]
    sync()
    loop.finish()
    loop.finish(TrackerError("Down."))
    assert not record.wait.posted and not state.comments.syncing
    sync()
    state.comments.post_after[key] = 0  # its time has come
    loop.finish()
    loop.finish()
    (posted,) = configuration.tracker.comments(record.id)
    assert "Which port?" in posted.body and record.wait.posted


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_reply_counts_only_for_the_wait_that_it_was_read_for(sync, state, store, loop, key, asks_again):
    sync()
    loop.finish()
    loop.finish()
    sync()
    if asks_again:
        store.append(key, [QUESTION])
    _, answer = loop.pending.pop()
    answer([REPLY])
    record = state.records[key]
    assert (record.wait is not None, key not in state.comments.activity) == (asks_again, asks_again)
    assert list(record.notes.values()) == ([] if asks_again else ["You asked: Which port?\nThe answer: 8080"])
