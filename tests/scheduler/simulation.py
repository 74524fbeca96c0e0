"""A whole deployment around the pure scheduler, in one thread and on simulated time. A seed repeats it exactly."""

import copy
import dataclasses
import json
import random
import re
from collections import Counter, defaultdict

from symphony.issue import Blocker, Comment, Issue, Rules, normalized
from symphony.journal.reader import encode
from symphony.model import usage
from symphony.model.caps import NANOS, Unit, caps_of, total
from symphony.model.entries.base import IssueEntry, LedgerEntry
from symphony.model.enums import JobKind, Outcome, WaitKind
from symphony.model.ledger import DAY_CAPS, Ledger
from symphony.model.record import Record
from symphony.scheduler import plan as effects
from symphony.scheduler.decide import decide, next_deadline
from symphony.scheduler.limits import slots
from symphony.scheduler.people import comments
from symphony.scheduler.state import Config, Now, State, Trouble
from symphony.scheduler.state.board import PollAnswered, ReadAnswered, ReadFailed
from symphony.scheduler.state.comments import CommentsSynced
from symphony.scheduler.state.conditions import Configured, TroubleChecked
from symphony.scheduler.state.index import PutOff, QueueTried
from symphony.scheduler.state.jobs import JobEnded, JobStarted
from symphony.scheduler.state.journals import JournalRead, JournalRemoved, LedgerRead
from symphony.scheduler.state.shared import AccountsChecked, Shared, SharedChecked
from symphony.status import rows
from symphony.status.waiting import waiting_rows
from symphony.times import exact_time
from symphony.workflow.limits import SharedLimits
from symphony.workflow.settings import AgentSettings, Route, RouteCondition, Settings, WorkerSettings
from tests.support.entries import entry, ledger_entry

RULES = Rules(frozenset({"todo", "doing"}), frozenset({"done"}))
STATES = ["Todo", "Todo", "Doing", "Review", "Done"]
PREFIX = "k-"
MAX_RUNS = 4
WEB = "/web.git"
ROUTES = [
    Route(RouteCondition(label=("claude",)), agent={"kind": "claude", "max_runs": 2, "max_tokens_per_issue": 150}),
    Route(RouteCondition(min_attempt=1), agent={"model": "large", "max_usd_per_issue": 0.15}),
    Route(RouteCondition(label=("web",)), repository={"url": WEB}),
]


def as_stored(entries):
    family = LedgerEntry if entries and isinstance(entries[0], LedgerEntry) else IssueEntry
    return [family.from_wire(wire) for wire in json.loads(encode(entries))]


class Crash(Exception):
    pass


class Simulation:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.wall, self.mono = 1_800_000_000.0, 1000.0
        self.hosts = self.random.choice([(), ("a", "b")])
        self.has_routes = self.random.random() < 0.6
        self.workspaces, self.with_work = {}, set()  # the repository of each, and those that nobody has given up
        self.config = self.random_config()
        self.tracker, self.comments = {}, defaultdict(list)
        self.journals, self.ledger, self.archived = defaultdict(list), [], set()
        self.jobs = {}  # key: [kind, steps taken]
        self.leftovers = set()  # issues with a live process, whether or not its worker lives
        self.thread_tokens = Counter()
        self.dollars, self.resumed, self.put_off = Counter(), set(), {}
        self.shares = self.random.random() < 0.3
        self.faults = True
        self.seen = Counter()
        self.start_daemon()

    @property
    def now(self):
        return Now(self.wall, self.mono)

    def random_config(self):
        agent = AgentSettings(
            max_concurrent_agents=self.random.randint(1, 4),
            max_concurrent_agents_by_state=self.random.choice([{}, {"doing": 1}]),
            max_runs=MAX_RUNS,
            max_tokens_per_issue=self.random.choice([0, 200]),
            max_tokens_per_day=self.random.choice([0, 0, 800]),
            max_usd_per_issue=self.random.choice([0, 0.25]),
            max_usd_per_day=self.random.choice([0, 0, 0.4]),
        )
        worker = WorkerSettings(self.hosts, max_concurrent_agents_per_host=self.random.choice([None, 1]))
        routes = tuple(self.random.sample(ROUTES, self.random.choice([2, 3, 3]))) if self.has_routes else ()
        return Config(Settings(agent=agent, worker=worker, routes=routes), RULES, PREFIX, lease_s=60)

    # The daemon

    def start_daemon(self):
        self.state = State(self.config, nonce=str(self.random.random()))
        self.offsets, self.ledger_offset, self.answers, self.polling = Counter(), 0, [], False
        self.granted, self.is_capped_by_others, self.held_by_others = 0, False, []
        self.share(0)
        self.catch_up()
        for key, (kind, _) in self.jobs.items():
            self.state.apply(JobStarted(key, kind))

    def share(self, most=None):
        """The user's other workflows leave it this many slots. With no number, they may use up a cap or an account."""
        if self.shares:
            self.is_capped_by_others = most is None and self.random.random() < 0.1
            self.held_by_others = [kind for kind in ("codex", "claude") if most is None and self.random.random() < 0.1]
            self.state.apply(TroubleChecked(Trouble.SHARED_CAP, "All is spent." if self.is_capped_by_others else None))
            self.state.apply(AccountsChecked(dict.fromkeys(self.held_by_others, "It is used up.")))
            self.granted = min(slots.demand(self.state, self.now), self.random.randint(0, 2) if most is None else most)
            self.state.apply(SharedChecked(Shared("limits.yaml", SharedLimits(3), self.granted)))

    def refresh(self, key):
        if key not in self.archived and (new := self.journals[key][self.offsets[key] :]):
            self.offsets[key] += len(new)
            self.state.apply(JournalRead(key, as_stored(new), self.now.mono))

    def refresh_ledger(self):
        if new := self.ledger[self.ledger_offset :]:
            self.ledger_offset += len(new)
            self.state.apply(LedgerRead(as_stored(new)))

    def catch_up(self):
        self.refresh_ledger()
        for key in list(self.journals):
            self.refresh(key)
        for key in self.state.jobs.live.keys() - self.jobs.keys():
            self.state.apply(JobEnded(key, self.now.mono))

    def may_crash(self):
        if self.faults and self.random.random() < 0.004:
            self.seen["crash"] += 1
            raise Crash

    def decide(self):
        if self.random.random() > 0.01:  # a copy at every decision would take most of the time
            return decide(self.state, self.now)
        before = copy.deepcopy(self.state, {id(self.config): self.config})
        plan = decide(self.state, self.now)
        assert self.state == before, "deciding changed the state"
        return plan

    def settle(self):
        for _ in range(100):
            plan = self.decide()
            if not plan:
                deadline = next_deadline(self.state, self.now)
                assert deadline > self.mono, "the loop would spin"
                if self.state.index.no_slot_at == self.state.index.revision:
                    self.state.apply(QueueTried(None))
                    plan = self.decide()
                    assert not plan.effects, "a queue that could move was passed over"
                    self.state.apply(plan)
                return self.check_runs_keep_to_caps()
            self.state.apply(plan)
            self.seen.update(item.kind for item in plan.ledger if getattr(item, "kind", None) in DAY_CAPS)
            self.ledger += as_stored(plan.ledger)
            self.refresh_ledger()
            failed = set()
            for key, entries in plan.entries.items():
                self.may_crash()
                if self.faults and self.random.random() < 0.01:  # the disk is full
                    failed.add(key)
                    self.put_off[key] = self.mono + 1
                    self.state.apply(PutOff(key, self.mono + 1))
                else:
                    self.write(key, *entries)
                    self.refresh(key)
            for effect in plan.effects:
                self.may_crash()
                self.perform(effect, failed)
        raise AssertionError(f"the scheduler does not settle: {plan}")

    def perform(self, effect, failed):
        self.seen[type(effect).__name__] += 1
        match effect:
            case effects.Launch(key, kind) if key not in failed:
                assert key not in self.jobs, "two workers for one issue"
                if kind == JobKind.RUN:
                    self.check_dispatch(key)
                if kind == JobKind.REMOVE:
                    assert key not in self.leftovers, "a workspace is removed under a live process"
                    has_ended = RULES.is_terminal(self.state.board.issues[key].state)
                    assert has_ended or key not in self.with_work, "work left its repository unasked"
                self.jobs[key] = [kind, 0]
                self.state.apply(JobStarted(key, kind))
            case effects.Kill(key):
                self.jobs.pop(key, None)
            case effects.Read(ids):
                self.ask(ids.values(), read=ids)
            case effects.SyncComments(key):
                self.answers.append(lambda ok: self.read_comments(key, ok))
            case effects.Archive(key):
                assert key not in self.jobs and key not in self.leftovers
                self.refresh(key)
                if key not in self.state.index.stale:
                    self.archived.add(key)
                    self.offsets[key] = 0
                    self.state.apply(JournalRemoved(key))

    def ask(self, ids, read=None):
        """The answer is true when asked for, and arrives at any later time."""
        began, state = self.mono, self.state
        issues = [self.as_read(self.tracker[id]) for id in ids if id in self.tracker]
        gone = [id for id in ids if id not in self.tracker]

        def arrive(ok):
            self.polling &= bool(read)
            if not ok:
                return read and state.apply(ReadFailed(read, self.mono + 1))
            for issue in issues:
                if RULES.is_active(issue.state) and state.key(issue.id) in self.archived:
                    self.archived.remove(state.key(issue.id))
                    self.refresh(state.key(issue.id))
            if read:
                state.apply(ReadAnswered(issues, gone, began, self.mono, read))
            else:
                state.apply(PollAnswered(issues, gone, began, self.mono if self.mono - began < 1 else None, full=True))

        self.answers.append(arrive)

    def read_comments(self, key, ok):
        if ok and (record := self.state.records.get(key)):
            self.write(key, *comments.entries_for(self.state, record, self.comments[record.id], self.now))
            if record.wait and record.wait.marker:
                self.note(key, "posted", wait=record.wait.serial)
            self.refresh(key)
        self.state.apply(CommentsSynced(key, None if ok else self.mono + 1))

    def as_read(self, issue):
        states = [(b.id, self.tracker[b.id].state if b.id in self.tracker else "Done") for b in issue.blocked_by]
        blockers = tuple(Blocker(id, id, state, state == "Done") for id, state in states)
        return dataclasses.replace(issue, blocked_by=blockers, activity=str(len(self.comments[issue.id])))

    def poll(self):
        if not self.polling:
            self.polling = True
            active = [id for id, issue in self.tracker.items() if RULES.is_active(issue.state)]
            listed = [issue.id for issue in self.state.board.issues.values()]
            self.ask(sorted({*active, *listed, *self.state.watched_ids(full=True)}))

    def deliver(self):
        if self.answers:
            self.answers.pop(self.random.randrange(len(self.answers)))(not self.faults or self.random.random() > 0.1)

    # Workers

    def write(self, key, *entries):
        self.journals[key] += as_stored([item.stamped(self.wall) for item in entries])

    def note(self, key, kind, /, **fields):
        self.write(key, entry(kind, self.wall, **fields))

    def replayed(self, key):
        return Record().fold(as_stored(self.journals[key]))

    def work(self, key=None):
        if not self.jobs:
            return
        key = key or self.random.choice(sorted(self.jobs))
        job, record = self.jobs[key], self.replayed(key)
        job[1] += 1
        if job[0] == JobKind.SWEEP and self.faults and self.random.random() < 0.2:
            self.note(key, "chore_failed", error="the host is down", until=self.wall + 5)
        elif job[0] == JobKind.SWEEP:
            self.leftovers.discard(key)
            self.note(key, "swept")
        elif job[0] == JobKind.REMOVE:
            self.note(key, "removed")
            self.workspaces.pop(key, None)
            self.with_work.discard(key)
        elif record.is_live:
            return self.take_step(key, record, job[1])
        del self.jobs[key]

    def take_step(self, key, record, step):
        run = record.run
        if step == 1:
            self.note(key, "started", run=run.number, pid=1)
            self.note(key, "workspace", path=f"/w/{key}", host=run.host, ready=True)
            self.leftovers.add(key)
            url = record.routing.target.url
            assert self.workspaces.setdefault(key, url) == url, "a workspace changed its repository"
        elif run.stop or run.last_turn or record.paused:
            self.end_run(key, run, run.stop_outcome if run.stop else Outcome.SUSPENDED)
        elif step == 2:
            self.note(key, "thread", id=key, replaces=False)
            self.note(key, "turn_started")
        elif step == 3:
            self.thread_tokens[key] += 100
            price = self.random.choice([1000, 3000])
            self.dollars[key] += (40 * price + 60 * 100) * NANOS // 10**6
            totals = {"input": self.thread_tokens[key], "cached": self.thread_tokens[key] * 6 // 10, "output": 0}
            for _ in range(self.random.randint(1, 2)):  # Codex repeats itself
                self.note(key, "tokens", thread=key, model="m", rates=[price, 100, 0], **totals)
            self.note(key, "progressed")
        else:
            self.finish_turn(key, record)

    def finish_turn(self, key, record):
        endings = ["done", "completed", "idle", "failed", "asked", "snoozed", "held"]
        ending = self.random.choice(endings) if self.faults else "done"
        self.note(key, "turn_ended", status="completed", worked=ending != "idle")
        if ending != "idle":
            self.with_work.add(key)
        outcome, extra = {"done": Outcome.HANDED_OFF, "idle": Outcome.COMPLETED}.get(ending, ending), {}
        if ending == "done" and record.id in self.tracker:
            self.tracker[record.id] = dataclasses.replace(self.tracker[record.id], state="Done")
        elif ending == "asked":
            self.note(key, "asked", question="Which?", marker="m")
        elif ending == "snoozed":
            self.note(key, "snoozed", until=self.wall + 90, reason="CI")
        elif ending == "held":
            extra = {
                "error": "no",
                "hold": {"kind": self.random.choice(["usage_limit", f"{record.routing.agent}_logged_out"])},
            }
        self.end_run(key, record.run, outcome, **extra)

    def end_run(self, key, run, outcome, **extra):
        self.seen[outcome] += 1
        self.leftovers.discard(key)
        self.note(key, "ended", run=run.number, outcome=outcome, clean=True, **extra)

    def kill_worker(self):
        if self.jobs:
            del self.jobs[self.random.choice(sorted(self.jobs))]

    # People and the machine

    def edit(self):
        id = str(self.random.randrange(12))
        if id in self.tracker and self.random.random() < 0.05:
            del self.tracker[id]
        else:
            blocker = str(self.random.randrange(12))
            blockers = (Blocker(blocker, blocker, None),) if int(blocker) < int(id) - 6 else ()
            title, state = f"version {self.random.random()}", self.random.choice(STATES)
            labels, priority = (
                tuple(name for name in ("claude", "web") if self.random.random() < 0.4),
                self.random.randint(0, 4),
            )
            self.tracker[id] = Issue(id, id, title, state, priority=priority, labels=labels, blocked_by=blockers)

    def comment(self):
        thread = self.comments[str(self.random.randrange(12))]
        at = max([exact_time(self.wall), *(comment.created_at for comment in thread)])
        thread.append(Comment(str(len(thread)), f"remark {len(thread)}.", "kim", at, trusted=True))

    def command(self):
        kind = self.random.choice(["paused", "resumed", "resumed", "retried", "said"])
        live = sorted(key for key, entries in self.journals.items() if entries and key not in self.archived)
        if self.random.random() < 0.2:
            self.ledger.append(ledger_entry("paused" if kind == "paused" else "resumed", self.wall))
        elif live:
            self.note(key := self.random.choice(live), kind, text="words")
            self.resumed |= {key} if kind == "resumed" else set()
            self.give_up_work(key)

    def give_up_work(self, key):
        if (wait := self.replayed(key).wait) and wait.kind is WaitKind.REPOSITORY:
            self.note(key, "work_given_up")
            self.with_work.discard(key)

    def reload(self):
        self.config = self.random_config()
        self.state.apply(Configured(self.config))

    def pass_time(self, seconds=None):
        seconds = seconds or self.random.choice([0.01, 0.3, 2, 20, 200])
        self.wall, self.mono = self.wall + seconds, self.mono + seconds

    def set_clock(self):
        self.wall += self.random.choice([-1, 1]) * self.random.choice([5, 4000, 200_000])

    # What must hold

    def check_dispatch(self, key):
        state, settings, record = self.state, self.config.settings, self.state.records[key]
        issue = state.board.issues[key]
        assert key not in self.leftovers, "a process of the last run still lives"
        assert not RULES.objection(issue) and not issue.open_blockers
        assert record.runs_counted < MAX_RUNS
        assert not self.reached_cap(record, {Unit.TOKENS: self.thread_tokens[key], Unit.USD: self.dollars[key]})
        assert key in self.resumed or not any(record.forgiven.values()), "a cap was granted again unasked"
        assert record.routing.agent not in self.held_by_others, "another workflow's usage limit was ignored"
        self.seen["ran past another's hold"] += bool(self.held_by_others)
        self.granted -= 1
        assert self.granted >= 0 or not self.shares, "a run started without a shared slot"
        assert record.host in (None, record.run.host), "the issue left its host"
        self.check_routes(record, issue)
        live = {name: item for name, item in state.records.items() if item.is_live}
        assert len(live) <= settings.agent.max_concurrent_agents
        states = Counter(normalized((state.board.issues.get(name) or item).state) for name, item in live.items())
        name = normalized(issue.state)
        assert states[name] <= settings.agent.max_concurrent_agents_by_state.get(name, 99)
        if record.run.host:
            on_host = sum(item.run.host == record.run.host for item in live.values())
            assert on_host <= (settings.worker.max_concurrent_agents_per_host or 99)

    def caps_of_run(self, record):
        """With who set each. It works them out without the router."""
        settings, traits = self.config.settings, record.routing.traits
        caps = {unit: (cap, "workflow") for unit, cap in caps_of(settings.agent, "issue").items()}
        if ROUTES[0] in settings.routes and "claude" in traits.labels:
            caps[Unit.TOKENS] = 150, "route"
        if ROUTES[1] in settings.routes and traits.attempt:
            caps[Unit.USD] = 15 * NANOS // 100, "route"
        return caps

    def reached_cap(self, record, spent):
        state, today = self.state, usage.day_of(self.wall)
        for unit, (cap, whose) in self.caps_of_run(record).items():
            if spent[unit] >= cap + record.forgiven.get(unit, 0):
                return f"{whose}'s {unit}"
        for unit, cap in caps_of(self.config.settings.agent, "day").items():
            if state.journals.spent_on(today)[unit] >= cap + state.ledger.forgiven_on(today)[unit]:
                return f"day's {unit}"
        return "shared cap" if self.is_capped_by_others else None

    def check_runs_keep_to_caps(self):
        for key, record in self.state.records.items():
            if record.is_live and self.put_off.get(key, 0) < self.mono:
                if cap := self.reached_cap(record, usage.amounts(record.spent)):
                    assert record.run.stop, f"a run goes on past the {cap}"
                    self.seen[f"stopped at the {cap}"] += 1
                told = {unit: cap for unit, (cap, _) in self.caps_of_run(record).items()}
                assert record.run.stop or record.caps == told, "without its daemon, a worker would have other caps"

    def check_routes(self, record, issue):
        has = [route in self.config.settings.routes for route in ROUTES]
        routing, is_claude = record.routing, has[0] and "claude" in issue.labels
        assert routing.agent == ("claude" if is_claude else "codex")
        assert record.runs_counted < 2 or not is_claude
        assert routing.target.url == (WEB if has[2] and "web" in issue.labels else None)
        is_large = any("large" in words for words in routing.routes)
        assert is_large == (has[1] and record.failed_attempts > 0)
        assert not is_large or any(run.outcome in ("failed", "lost") for run in record.earlier_runs)
        for name, hold in self.state.ledger.holds.items():
            if hold.only == routing.agent and hold.host in (None, record.run.host):
                assert name in record.run.probes and not hold.at - 1 <= self.wall < hold.until, "a hold was ignored"
            else:
                assert name not in record.run.probes, "another agent tries the hold"
                self.seen["ran past a hold"] += 1
        self.seen.update(["moved up"] * is_large)
        if any(getattr(item, "changes_repository", False) for item in self.journals[self.state.key(issue.id)]):
            self.seen["changed repository"] += 1

    def check_accounts(self):
        self.catch_up()
        for key, record in self.state.records.items():
            assert record == self.replayed(key), "replay differs from live state"
            remarks = re.findall(r"remark \d+", " ".join(record.notes.values()))
            assert len(remarks) == len(set(remarks)), "a comment was passed on twice"
        assert self.state.ledger == Ledger().fold(as_stored(self.ledger))
        accounts, today = self.state.journals.accounts(), usage.day_of(self.wall)
        counted = total(*(usage.amounts(day) for account in accounts for day in account.usage.values()))
        assert counted == {Unit.TOKENS: self.thread_tokens.total(), Unit.USD: self.dollars.total()}, "lost or doubled"
        assert self.state.journals.spent_on(today) == total(*(usage.amounts(a.usage.get(today)) for a in accounts))
        self.seen.update(f"wait {record.wait.kind}" for record in self.state.records.values() if record.wait)
        self.settle()
        waiting = waiting_rows(self.state, self.now)
        shown = [*waiting, *rows.summary(self.state, self.now, waiting)["running"]]
        assert all(row["reason"] for row in shown)
        assert Counter(row["key"] for row in shown) == Counter({*self.state.board.issues, *self.state.records})

    def step(self):
        actions = {
            self.work: 30,
            self.deliver: 20,
            self.catch_up: 20,
            self.poll: 6,
            self.share: 10 * self.shares,
            self.pass_time: 6,
            self.edit: 5,
            self.command: 2,
            self.comment: 1,
            self.kill_worker: 1,
            self.check_accounts: 1,
            self.reload: 0.3,
            self.set_clock: 0.3,
            self.start_daemon: 0.5,
        }
        self.pass_time(0.001)
        try:
            self.random.choices(list(actions), list(actions.values()))[0]()
            self.settle()
        except Crash:
            self.start_daemon()

    def calm_down(self):
        """Once faults stop and people answer what asks for them, every eligible issue gets done."""
        self.faults = False
        self.ledger.append(ledger_entry("resumed", self.wall))
        for _ in range(300):
            self.pass_time(30)
            self.poll()
            while self.answers or self.jobs:
                self.pass_time(0.001)
                self.deliver()
                self.work()
                self.catch_up()
                self.settle()
                self.share(4)
                self.settle()
            for key, record in self.state.records.items():
                if record.paused or key in self.state.index.attention:
                    self.note(key, "resumed")
                    self.resumed.add(key)
                    self.give_up_work(key)
            if self.state.ledger.reached_caps():
                self.pass_time(usage.DAY_S)
            self.catch_up()
            self.settle()
            issues = map(self.as_read, self.tracker.values())
            undone = [issue for issue in issues if RULES.is_active(issue.state) and not issue.open_blockers]
            ended = [item for item in self.state.records.values() if item.id in self.tracker]
            unarchived = [item for item in ended if self.tracker[item.id].state == "Done"]
            if not (undone or unarchived or self.leftovers):
                return self.check_accounts()
        raise AssertionError(f"never done: {undone} {unarchived} {waiting_rows(self.state, self.now)}")


def simulate(seed, steps):
    simulation = Simulation(seed)
    for _ in range(steps):
        simulation.step()
    simulation.calm_down()
    return simulation.seen
