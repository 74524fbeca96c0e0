def by_id(update):
    return {issue.id: issue for issue in update.issues}


def started(board, watch=(), **settings):
    """A tracker that has made its first poll."""
    tracker = board.open(**settings)
    tracker.poll(watch, full=True)
    return tracker


def tick(tracker, *watch):
    return tracker.poll(watch, full=False)


def requests_during(board, action):
    board.server.requests.clear()
    action()
    return list(board.server.requests)
