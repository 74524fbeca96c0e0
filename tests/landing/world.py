"""The real scheduler and reducer, with all that surrounds them in memory. Nothing happens until it is told to."""

from collections import Counter, defaultdict
from dataclasses import replace

from symphony.issue import Blocker, Comment, Issue, Rules
from symphony.landing import reducer, steps, waking
from symphony.landing.facts import Case, Facts, StepResult, Trial
from symphony.landing.step_attempts import Failure, StepAttempts
from symphony.model.change import Protection, PullState
from symphony.model.entries import landing as entries
from symphony.model.entries.runs import Ended, Started
from symphony.model.entries.submissions import BranchSeen, Submitted
from symphony.model.entries.turns import Progressed, ThreadOpened, Told, TurnEnded, TurnStarted
from symphony.model.entries.workspaces import Removed, WorkspaceMade
from symphony.model.enums import JobKind, Outcome
from symphony.model.progress import Destination, Verification
from symphony.scheduler import plan as effects
from symphony.scheduler import reasons
from symphony.scheduler.decide import decide
from symphony.scheduler.people import comments
from symphony.scheduler.state import Config, Now, State
from symphony.scheduler.state.board import PollAnswered, ReadAnswered
from symphony.scheduler.state.comments import CommentsSynced
from symphony.scheduler.state.jobs import JobEnded, JobStarted
from symphony.scheduler.state.journals import JournalRead, JournalRemoved, LedgerRead
from symphony.times import exact_time
from symphony.workflow.settings import AgentSettings, HookSettings, RepositorySettings, Settings
from tests.landing.repository import Repository

RULES = Rules(frozenset({"todo", "doing"}), frozenset({"done", "canceled"}))
STATES = {Destination.WORK: "Doing", Destination.REVIEW: "Review", Destination.DONE: "Done"}
NOON = 1_800_014_400.0


class World:
    """`forge` is None, "plain" or "queue". A step of a kind in `refused` fails with those words."""

    def __init__(self, forge=None, max_runs=10, hooks=None, url="origin", **policy):
        self.policy = RepositorySettings(url=url, **policy)
        settings = Settings(
            repository=self.policy, agent=AgentSettings(max_runs=max_runs), hooks=hooks or HookSettings()
        )
        self.config = Config(settings, RULES, "", tracker_is_on_forge=bool(forge))
        self.forge, self.git, self.now = forge, Repository(), Now(NOON, 0)
        self.issues, self.blockers, self.comments, self.journals, self.ledger = {}, {}, defaultdict(list), {}, []
        self.running, self.heads, self.told, self.threads = set(), {}, defaultdict(list), defaultdict(set)
        self.posts, self.replies, self.calls, self.verified, self.runs = {}, {}, [], [], Counter()
        self.refused, self.states, self.required, self.archived = {}, dict(STATES), (), set()
        self.restart()

    def restart(self):
        self.state, self.attempts = State(self.config, clock_offset=NOON), StepAttempts()
        self.facts = Facts("origin", self.forge, "main", self.now.wall, 30) if self.policy.url else None
        self.stale, self.examine_all_at, self.examined = set(), 0, Counter()
        self.state.apply(LedgerRead(self.ledger))
        for key in self.journals.keys() - self.archived:
            self.state.apply(JournalRead(key, self.journals[key], self.now.mono))
        for key in self.running:
            self.state.apply(JobStarted(key, JobKind.RUN))

    @property
    def awaited(self):
        return self.facts.awaited if self.facts else set()

    def wait(self, seconds):
        self.now = Now(self.now.wall + seconds, self.now.mono + seconds)

    def write(self, key, *items):
        stamped = [item.stamped(self.now.wall) for item in items]
        self.journals.setdefault(key, []).extend(stamped)
        self.state.apply(JournalRead(key, stamped, self.now.mono))
        for item in stamped if self.facts else ():
            self.facts.note(item)

    def add(self, key, blocked_by=None):
        self.issues[key], self.blockers[key] = Issue(key, key, "Title", "Todo", activity=""), blocked_by

    def move(self, key, state):
        self.issues[key] = replace(self.issues[key], state=state, updated_at=exact_time(self.now.wall))

    def comment(self, key, text, author="ann", trusted=True, **fields):
        self.wait(0.01)
        self.comments[key].append(Comment(text, text, author, exact_time(self.now.wall), trusted, **fields))
        self.issues[key] = replace(self.issues[key], activity=text)

    def change(self, key):
        return self.state.records[key].change

    def attention(self):
        return [item.reason for item in reasons.all_attention(self.state)]

    def _read(self, key):
        blocker = self.issues.get(self.blockers[key])
        blockers = (
            (Blocker(blocker.id, blocker.id, blocker.state, RULES.is_terminal(blocker.state)),) if blocker else ()
        )
        return replace(self.issues[key], blocked_by=blockers)

    def poll_tracker(self):
        for key in sorted(self.archived):
            if RULES.is_active(self.issues[key].state):
                self.archived.remove(key)
                self.state.apply(JournalRead(key, self.journals[key], self.now.mono))
        self.state.apply(PollAnswered(list(map(self._read, self.issues)), [], self.now.mono, self.now.mono, False))

    def _open_cases(self):
        return [case for case in self._cases() if case.change.submission and not case.change.is_over]

    def look(self):
        changes = [case for case in self._open_cases() if case.change.head]
        self.facts.see_positions(
            {case.key: self.git.position(case.submission.branch, case.change.head) for case in changes}
        )
        self.facts.move_base(self.git.base, self.now.wall)

    def poll_forge(self):
        """As on a real one, checks come only with a pull request that has changed, or when they are asked for."""
        facts, protection = self.facts, Protection(self.required, has_queue=self.forge == "queue")
        changed = [pull for number in facts.numbers if (pull := self.git.pulls[number]) != facts.pulls.get(number)]
        commits = self.awaited | {pull.head for pull in changed}
        facts.see_forge(changed, {commit: self.git.checks.get(commit, ()) for commit in commits})
        if facts.protection != protection:
            facts.protection = protection
            facts.outdate_all()

    def _cases(self):
        board, records = self.state.board, self.state.records
        return [
            Case(
                key,
                records[key],
                records[key].change,
                self.policy,
                RULES,
                board.issues.get(key),
                key not in board.unread,
            )
            for key in sorted(self.state.index.landing if board.polled else ())
        ]

    def decide(self):
        """Until the scheduler and the reducer have nothing more to record."""
        for _ in range(50):
            self._schedule()
            if not self.state.board.polled:
                return
            keys = self.stale | (self.facts.stale if self.facts else set())
            if self.now.mono >= self.examine_all_at:
                keys, self.examine_all_at = keys | self.state.index.landing, self.now.mono + 30
            cases = [case for case in self._cases() if case.key in keys]
            self.examined.update(case.key for case in cases)
            plan = reducer.decide(cases, self.facts, self.attempts, self.now.wall)
            assert not plan.steps.keys() & self.attempts.under_way.keys()
            self.attempts.under_way |= plan.steps
            self.stale = plan.unsettled
            for step in (step for step in plan.steps.values() if isinstance(step, steps.Merge)):
                self.write(step.key, entries.MergeAsked())
            for key, items in plan.entries.items():
                self.write(key, *items)
            if self.facts:
                self.facts.follow(keys, plan.interests)
            if not plan.entries:
                return
        raise AssertionError(f"it never stops recording {plan.entries}")

    def _schedule(self):
        while plan := decide(self.state, self.now):
            self.state.apply(plan)
            self.stale.update(plan.assessments)
            self.ledger += plan.ledger
            if plan.ledger:
                self.state.apply(LedgerRead(plan.ledger))
            for key, items in plan.entries.items():
                self.write(key, *items)
            for effect in plan.effects:
                self._carry_out(effect)

    def _carry_out(self, effect):
        state, at = self.state, self.now.mono
        match effect:
            case effects.Launch(key, JobKind.RUN):
                record = state.records[key]
                assert not (record.change and record.change.is_handed_in), f"{key} runs while it is handed in"
                self.running.add(key)
                self.runs[key] += 1
                state.apply(JobStarted(key, JobKind.RUN))
                self.write(
                    key, Started(run=record.run.number, pid=1, skips_optional=True), WorkspaceMade(key, "", True)
                )
            case effects.Launch(key, JobKind.REMOVE):
                assert not state.records[key].has_open_submission
                self.write(key, Removed())
            case effects.Read(ids):
                state.apply(ReadAnswered(list(map(self._read, ids)), [], at, at, ids))
            case effects.SyncComments(key):
                self.write(key, *comments.entries_for(state, state.records[key], self.comments[key], self.now))
                state.apply(CommentsSynced(key))
            case effects.Archive(key):
                self.archived.add(key)
                state.apply(JournalRemoved(key))
            case effects.Announce(attention):
                self.calls.append((attention.key, attention.kind))

    def take_turn(self, key):
        """The agent's turn, up to the point at which it hands something in. Returns what it is told."""
        record = self.state.records[key]
        notes, thread = list(record.notes.values()), record.thread or f"thread {record.run.number}"
        self.told[key] += notes
        self.threads[key].add(thread)
        turn = TurnStarted(), Told(list(record.notes)), Progressed(), TurnEnded("completed", True)
        self.write(key, ThreadOpened(thread, False), *turn)
        return "\n".join(notes)

    def end_run(self, key, *items, outcome=Outcome.HANDED_OFF):
        self.write(key, *items, Ended(run=self.state.records[key].run.number, outcome=outcome, clean=True))
        self.running.remove(key)
        self.state.apply(JobEnded(key, self.now.mono))

    def submit(self, key, *edits, path=None, **fields):
        """A whole run. The agent merges what people pushed and, when told to, the base."""
        git, told = self.git, self.take_turn(key)
        head, tip = self.heads.get(key, git.base), git.branches.get(f"symphony/{key}")
        for other in filter(None, [tip, git.base if "origin/main" in told else None]):
            head = other if git.contains(other, head) else head if git.contains(head, other) else git.merge(head, other)
        self.heads[key] = head = git.commit(head, path or key, *edits) if edits else head
        verify = Verification(True) if self.policy.verify else None
        submitted = Submitted(
            "Title",
            f"Summary {self.runs[key]}",
            f"symphony/{key}",
            head if head != git.base else None,
            verify,
            **fields,
        )
        self.end_run(key, BranchSeen(tip), submitted)

    def finish(self, step):
        del self.attempts.under_way[step.lane]
        self.stale.add(step.key)
        result = self.refused.get(type(step)) or self.perform(step)
        if isinstance(result, str):
            patience = 0 if type(step) in self.refused else 9
            self.attempts.fail(Failure(step, "refused", result, patience, isinstance(step, steps.Land)), self.now.wall)
            return
        self.attempts.succeed(step)
        if self.facts:
            self.facts.learn(result, self.now.wall)
        for key, items in result.entries.items():
            if key not in self.archived:
                self.write(key, *items)

    def settle(self):
        """Lets all happen that needs no agent, CI or person."""
        for _ in range(200):
            before = sum(map(len, self.journals.values())), self.awaited
            self.wait(0.001)
            self.poll_tracker()
            self.decide()
            if self.facts:
                self.look()
            if self.forge:
                self.poll_forge()
            self.decide()
            if not self.attempts.under_way and before == (sum(map(len, self.journals.values())), self.awaited):
                return
            for step in list(self.attempts.under_way.values()):
                self.finish(step)
        raise AssertionError("it never comes to rest")

    def before_merge(self, key, head):
        """For the simulation's checks."""

    def perform(self, step):
        """The outcome, or why the step has to wait."""
        git, key = self.git, step.key

        def done(entry, **fields):
            return StepResult({key: [entry]}, **fields)

        match step:
            case steps.Link():
                self.posts.setdefault(step.marker, (key, step.comment))
                self.posts |= {step.reply_marker: (key, step.reply)} if step.reply_marker else {}
                self.replies |= {(key, step.submission): step.reply} if step.pull_request else {}
                return done(entries.Linked(step.submission, "symphony"))
            case steps.Move():
                if self.states[step.to] and (step.may_reopen or not RULES.is_terminal(self.issues[key].state)):
                    self.move(key, self.states[step.to])
                issue = self.issues[key]
                return done(entries.IssueMoved(step.to, issue.state, issue.updated_at, RULES.is_terminal(issue.state)))
            case steps.Publish():
                tip = git.branches.get(step.branch)
                if tip and tip != step.seen and not git.contains(step.head, tip):
                    return done(waking.for_push(step.head, "Somebody pushed."))
                git.push(step.branch, step.head)
                if not self.forge:
                    return done(entries.Published(step.submission, step.head))
                pull = git.pull_of(step.branch, step.after)
                if not pull or (pull.state is PullState.MERGED and not git.has_landed(step.head)):
                    pull = git.open_pull(step.branch)
                return done(entries.Published(step.submission, step.head, pull.number, pull.url, self.forge), pull=pull)
            case steps.MergeBaseIn():
                if git.branches[step.branch] != step.head or git.conflicts(step.head, git.base):
                    return "something has moved"
                git.push(step.branch, commit := git.merge(step.head, git.base, merges_base_into=step.head))
                return done(entries.HeadMoved(commit, True))
            case steps.Repeat():
                for commit in [commit for commit, checks in git.checks.items() if step.check in checks]:
                    git.report(commit, "pending", step.check.name)
                return StepResult(reruns={step.check.id: True})
            case steps.ReadLogs():
                return StepResult(logs={check.id: f"the log of {check.name}" for check in step.checks})
            case steps.Merge():
                return self._merge(step)
            case steps.Dequeue():
                git.remove_from_queue(step.pull_request, "taken out")
                return StepResult(pull=git.pulls[step.pull_request])
            case steps.Close() | steps.Tidy():
                if step.pull_request and git.pulls[step.pull_request].state is PullState.OPEN:
                    git.edit(step.pull_request, state=PullState.CLOSED, queued=False)
                if isinstance(step, steps.Close):
                    return done(
                        entries.Landed(step.head) if step.head and git.has_landed(step.head) else entries.ChangeEnded()
                    )
                if git.branches.get(step.branch) == step.head:
                    git.branches.pop(step.branch, None)
                return done(entries.Tidied())
            case steps.Verify():
                return self._verify(step)
            case steps.Land():
                if git.base != step.trial.base:
                    return StepResult(base=git.base)
                if tuple(map(git.branches.get, step.branches)) != step.trial.heads:
                    return "somebody has pushed"
                pairs = list(zip(step.keys, step.trial.heads, strict=True))
                for pair in pairs:
                    self.before_merge(*pair)
                git.base, git.merges = step.trial.commits[-1], [*git.merges, *step.trial.heads]
                return StepResult({key: [entries.Landed(head)] for key, head in pairs}, base=git.base)

    def _merge(self, step):
        git, number, head = self.git, step.pull.number, step.pull.head
        pull, checks, base = git.pulls[number], git.checks.get(head, ()), step.base and git.base
        if (pull, checks, base) != (step.pull, step.checks, step.base):
            return StepResult(pull=pull, checks={head: checks}, base=base)
        self.before_merge(step.key, head)
        if self.forge == "queue":
            git.edit(number, queued=True, removal=None)
            return StepResult(pull=git.pulls[number])
        git.land(number)
        return StepResult({step.key: [entries.Landed(head)]}, base=git.base)

    def _verify(self, step):
        git, tip, built = self.git, self.git.base, {}
        if step.base != git.base:
            return StepResult(base=git.base)
        for head in step.messages:
            if not git.conflicts(tip, head):
                built[head] = tip = git.merge(tip, head, squash=True)
        self.verified.append(len(built))
        result = Verification(not (step.command and git.is_red(tip)), output="it clashes")
        return StepResult(trial=Trial(step.base, tuple(built), tuple(built.values()), step.command, result))

    def run_forge_queue(self):
        git = self.git
        for pull in [pull for pull in git.pulls.values() if pull.queued][:1]:
            trial = git.merge(git.base, pull.head)
            if git.conflicts(git.base, pull.head) or git.is_red(trial):
                git.report(trial, "failed")
                git.remove_from_queue(pull.number, "its checks failed", trial)
            else:
                git.land(pull.number)
