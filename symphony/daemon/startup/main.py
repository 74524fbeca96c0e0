"""Brings a daemon up and takes it down. Every start is a recovery."""

from __future__ import annotations

import os
from collections.abc import Callable

from symphony.daemon import logs
from symphony.daemon.configuration import Configuration
from symphony.daemon.core import Daemon
from symphony.daemon.reload.reloader import Reloader
from symphony.daemon.spawner import Spawner
from symphony.daemon.startup.first_poll import FirstPoll
from symphony.daemon.startup.handover import Handover, hand_over
from symphony.daemon.startup.lock import become_the_daemon, mark_as_daemon
from symphony.daemon.startup.moves import record_location
from symphony.daemon.store import Store
from symphony.errors import Refused
from symphony.journal.layout import StateFolder
from symphony.journal.reader import JournalReader
from symphony.model.entries.base import LedgerEntry
from symphony.scheduler.state import State
from symphony.worker.extension import ChooseExtension
from symphony.workflow.loader import load_workflow
from symphony.workflow.settings import Settings

# Starts the HTTP server, if the settings or the command line ask for one, and returns its address.
Serve = Callable[[Settings], str | None]


def run(start: FirstPoll, spawner: Spawner, handover: Handover | None, logs_root: str | None, serve: Serve) -> None:
    workflow = start.workflow
    configuration = Configuration(workflow, start.extension, start.tracker)
    folder = StateFolder(workflow.settings.state.root)
    JournalReader(folder.journal, LedgerEntry).read()  # a later release's state is refused before anything is touched
    if handover:
        mark_as_daemon(configuration)
    else:
        handover = become_the_daemon(configuration, folder)
    state = State(configuration.scheduling, nonce=os.urandom(16).hex())
    store = Store(folder, state)
    store.load()
    store.prepare()
    record_location(configuration, store, state)
    daemon = Daemon(Reloader(configuration, start.signature, state, start.choose), state, store, handover, spawner)
    daemon.url = serve(workflow.settings)
    daemon.logs = logs_root or folder.logs
    logs.start(daemon.logs)
    try:
        daemon.run(start)
    finally:
        logs.flush()
        spawner.close()
    if daemon.restart_request:
        hand_over(handover._replace(request=daemon.restart_request))


def trial(path: str, state_root: str, choose: ChooseExtension) -> Settings:
    """Goes through a start without changing anything, for a daemon that is about to become this code."""
    import symphony.worker.process.forkserver

    workflow = load_workflow(path)
    configuration = Configuration(workflow, choose(workflow.settings))
    if configuration.settings.state.root != state_root:
        raise Refused("state.root has changed. Run `symphonyctl stop`, move the folder, and start again.")
    symphony.worker.process.main.prepare(workflow, configuration.extension).prompt.check()
    Store(StateFolder(state_root), State(configuration.scheduling)).load()
    return configuration.settings
