import pytest

from symphony.tasks import briefing, publication, wire
from symphony.tasks.summary import details
from tests.support.task_world import ACCEPTOR, BOT, OWNER, REVIEWER, STRANGER, World, reference, trailer


@pytest.fixture
def world():
    return World.authorized(acceptor=str(ACCEPTOR))


def ask(world, text="Which region?"):
    world.start()
    world.record(publication.question(world.poll(), text))
    assert not world.post_notices()
    world.stop()
    return world.post_notices()[0]


@pytest.mark.parametrize(
    ("action", "data", "allowed"),
    [
        ("pause", {}, {OWNER}),
        ("resume", {"restrictions": ["p"]}, {OWNER}),
        ("release", {"restrictions": ["p"]}, {OWNER}),
        ("restrict", {"kind": "legal"}, {OWNER}),
        ("budget", {"add_ms": 1}, {OWNER}),
        ("cancel", {"reason": "No."}, {OWNER}),
        ("rework", {"criteria": ["fix"], "changes": []}, {ACCEPTOR, REVIEWER}),
        ("manifest", {}, {OWNER, ACCEPTOR}),
        ("accept", {}, {ACCEPTOR}),
    ],
)
def test_who_may_decide_what(action, data, allowed):
    for author in (OWNER, BOT, STRANGER, ACCEPTOR, REVIEWER):
        world = World.authorized(acceptor=str(ACCEPTOR))
        world.decide("pause", restriction="p")
        needed = {"accept": {"manifest": reference(world.deliver())}}
        needed["manifest"] = {"contract": world.contract, "items": world.items()}
        note = world.decide(action, author, actor=str(OWNER), **needed.get(action, data))
        assert (reference(note) not in world.poll().ignored) == (author in allowed)


@pytest.mark.parametrize(
    ("action", "data", "complaint"),
    [
        ("budget", {"add_ms": 0}, "positive"),
        ("budget", {"add_ms": 1.5}, "positive"),
        ("cancel", {"reason": " "}, "why"),
        ("release", {"restrictions": []}, "what to release"),
        ("release", {"restrictions": ["unknown"]}, "no earlier restriction"),
        ("restrict", {}, "data.kind"),
        ("rework", {"criteria": ["fix"]}, "data.changes"),
        ("retry", {}, "action must be"),
    ],
)
def test_incomplete_decisions_are_ignored_with_the_reason(world, action, data, complaint):
    assert complaint in world.why_ignored(world.decide(action, **data))
    assert world.poll().state == "ready"


def test_contract_inside_data_does_not_count(world):
    note = world.say("Pause." + trailer("workflow", {"action": "pause", "data": {"contract": world.contract}}))
    assert "top-level contract" in world.why_ignored(note)


def test_release_lifts_exactly_what_it_names_and_no_later_pause(world):
    world.decide("pause", restriction="a", scope=["fix"])
    unnamed = world.decide("pause")
    world.decide("release", restrictions=["a", "c"])
    world.decide("pause", restriction="c")
    assert [held.id for held in world.poll().restrictions] == [f"pause-{unnamed['id']}", "c"]
    world.decide("resume", restrictions=[reference(unnamed), "c"])
    assert world.poll().state == "ready"


def test_pause_is_always_task_wide(world):
    world.decide("restrict", kind="pause", scope=["fix"])
    assert world.poll().available == ()


def test_plain_resume_releases_preceding_pauses_also_one_that_is_seen_later(world):
    hidden = world.say("请暂停这个任务。")
    world.decide("pause", restriction="manual")
    world.say("Please resume execution.", ACCEPTOR)
    world.notes.remove(hidden)
    assert world.kinds() == ["pause"]
    world.say("Please resume execution.")
    assert world.kinds() == []
    world.notes.append(hidden)
    assert world.kinds() == []


def test_each_remedy_lifts_only_its_own_restriction():
    world = World.authorized(budget_ms=1000, dependencies=[{"id": "api", "kind": "mr", "number": 4}])
    world.start()
    world.say("Please pause this task.")
    world.decide("restrict", kind="legal")
    world.stop()
    assert world.kinds() == ["budget", "dependency", "pause", "restriction"]
    world.merge_request(4, "merged")
    assert world.kinds() == ["budget", "pause", "restriction"]
    world.say("Please resume execution.")
    assert world.kinds() == ["budget", "restriction"]
    world.decide("budget", add_ms=60_000)
    assert world.kinds() == ["restriction"]


def test_edit_undoes_nothing_and_repeats_nothing(world):
    pause, budget = world.decide("pause"), world.decide("budget", add_ms=10)
    world.poll()
    world.edit(pause, "Never mind.")
    world.react(budget)
    world.poll()
    world.edit(budget)
    world.poll()
    world.edit(budget, budget["body"].replace(":10}", ":20}"))
    assert (world.kinds(), world.poll().limit_ms) == (["pause"], 3_600_010)
    world.notes.remove(budget)
    assert world.poll().limit_ms == 3_600_010


@pytest.mark.parametrize("before", ["Hello.", "Please pause this task."])
@pytest.mark.parametrize(
    ("action", "data"),
    [
        (None, {}),
        ("release", {"restrictions": ["p"]}),
        ("budget", {"add_ms": 1}),
        ("rework", {"criteria": ["fix"], "changes": []}),
        ("cancel", {"reason": "No."}),
    ],
)
def test_edit_grants_releases_and_concludes_nothing_and_the_issue_says_so_once(before, action, data):
    world = World.authorized()
    world.decide("pause", restriction="p")
    note, unedited = world.say(before), details(world.poll())
    body = trailer("workflow", world.decision(action, **data)) if action else "Please resume execution."
    world.edit(note, body)
    assert details(world.poll()) | {"ignored": []} == unedited and not world.poll().rulings.reworks
    (notice,) = world.post_notices()
    assert f"#note_{note['id']} was edited" in notice["body"] and not world.post_notices()
    assert reference(world.say(body)) not in world.poll().ignored


def test_edit_may_stop_the_work(world):
    world.edit(world.say("Hello."), "Please pause this task.")
    assert world.kinds() == ["pause"] and not world.post_notices()


@pytest.mark.parametrize("seen", [True, False])
def test_reaction_does_not_carry_a_resume_past_a_later_pause(world, seen):
    resume = world.say("Please resume execution.")
    world.say("Please pause this task.")
    if seen:
        world.poll()
    world.react(resume)
    assert world.kinds() == ["pause"]


@pytest.mark.parametrize(("reply", "left"), [("Please pause this task.", ["pause"]), ("Please resume execution.", [])])
def test_unclear_request_waits_for_clarification(world, reply, left):
    world.start()
    world.say("Maybe we should pause?")
    assert world.poll().objection and not world.post_notices()
    world.stop()
    (notice,) = world.post_notices()
    assert "Please pause this task." in notice["body"] and not world.post_notices()
    world.say("It is a hard question.")
    assert world.kinds() == ["clarification"]
    world.say(reply)
    assert world.kinds() == left


def test_assignees_first_note_after_the_question_answers_it(world):
    world.say("An earlier remark.")
    notice = ask(world)
    world.say("Paris.", ACCEPTOR)
    assert world.kinds() == ["decision"]
    world.say("> " + notice["body"].replace("\n", "\n> ") + "\n\nFrankfurt.")
    assert world.poll().state == "ready"
    told = briefing.instructions(world.poll())
    assert "Frankfurt." in told and "Paris" not in told


def test_engine_never_answers_its_own_question_even_under_the_owners_token(world):
    world.engine = OWNER
    ask(world, "Please resume execution.\n" + wire.MARKER + trailer("workflow", world.decision("cancel", reason="x")))
    world.say(wire.marked("Please resume execution."))
    later = world.say(wire.marked("Another notice.", "another"))
    assert world.kinds() == ["decision"]
    world.edit(later, "Frankfurt.")
    assert world.kinds() == ["decision"]


def test_note_in_the_questions_own_second_counts_only_if_its_id_follows(world):
    world.tick_s = 0
    world.say("Before.")
    ask(world)
    assert world.kinds() == ["decision"]
    world.say("After.")
    assert world.kinds() == []


def test_answering_is_not_resuming(world):
    world.say("Please pause this task.")
    world.record(publication.question(world.poll(), "Which?"))
    world.post_notices()
    world.say("Frankfurt.")
    assert world.kinds() == ["pause"]
    world.say("Please resume execution.")
    assert world.kinds() == []


def test_resume_releases_only_a_question_that_precedes_it(world):
    world.record(publication.question(world.poll(), "Which?"))
    world.say("Please resume execution.")
    world.post_notices()
    assert world.kinds() == ["decision"]
    world.say("Please resume execution.")
    assert world.kinds() == []


def test_local_restriction_leaves_other_criteria_and_restarts_the_run(world):
    world.start()
    world.decide("restrict", kind="legal", restriction="law", scope=["fix"])
    assert (world.poll().available, world.poll().objection) == (("cause",), "its instructions have changed")
    assert world.stop().state == "ready"
    assert "leave fix alone" in briefing.instructions(task := world.start()) and task.objection is None
    assert world.stop(finished=task.brief).state == "waiting"
    world.decide("release", restrictions=["law"])
    assert world.poll().available == ("cause", "fix")


def test_restriction_never_replaces_another_of_the_same_name(world):
    world.decide("pause", restriction="x")
    world.decide("restrict", kind="legal", restriction="x", scope=["fix"])
    world.decide("restrict", kind="legal", restriction="reopen", scope=["unknown"])
    world.reopen()
    assert [held.scope for held in world.poll().restrictions] == [None, ("fix",), None, None]


def test_dependencies_resolve_on_native_closure_or_merge():
    scoped = {"id": "api", "kind": "mr", "number": 4, "scope": ["fix"]}
    world = World.authorized(dependencies=[scoped, {"id": "design", "kind": "issue", "number": 4}])
    assert {str(condition) for condition in world.poll().wanted} == {"merge request !4", "issue #4"}
    world.merge_request(4, "closed")
    other = World()
    world.issues[4] = other.facts().issue
    assert world.poll().available == ()
    other.closed = True
    world.issues[4] = other.facts().issue
    assert world.poll().available == ("cause",)
    world.merge_request(4, "merged")
    world.decide("restrict", kind="dependency", condition={"kind": "mr", "number": 5})
    assert world.poll().available == ()
    world.merge_request(5, "merged")
    assert world.poll().available == ("cause", "fix")


@pytest.mark.parametrize(
    ("criteria", "changes", "available"), [(["new"], [], ()), (["fix"], ["Add OAuth"], ("cause",))]
)
def test_rework_beyond_the_agreement_is_a_scope_dispute(world, criteria, changes, available):
    world.rework(REVIEWER, criteria, changes)
    assert (world.kinds(), world.poll().available) == (["scope"], available)
    assert "goes beyond the agreement" in world.post_notices()[0]["body"]
    assert "OAuth" not in str(world.poll().rulings.reworks)


def test_rework_label_needs_its_own_unchanged_candidate_and_acts_once(world):
    def relabel():
        world.label("symphony:rework", REVIEWER, "remove")
        world.label("symphony:rework", REVIEWER)
        return world.poll().state

    def propose():
        return world.say(
            "Fix the typo." + trailer("candidate", world.decision("rework", criteria=["fix"], changes=[])), REVIEWER
        )

    world.deliver()
    assert relabel() == "review"
    world.edit(propose())
    assert relabel() == "review"
    contract, world.contract = world.contract, "label:1@7@then"
    propose()
    assert relabel() == "review"
    world.contract = contract
    propose()
    assert relabel() == "ready" and "Fix the typo." in briefing.instructions(world.poll())
    world.deliver()
    assert world.poll().state == relabel() == "review"


@pytest.mark.parametrize("remover", [OWNER, STRANGER, None])
def test_removed_ready_label_needs_an_explicit_release(world, remover):
    world.poll()
    if remover:
        world.label("symphony:ready", remover, "remove")
    else:
        world.labels.remove("symphony:ready")
    assert world.poll().objection
    world.label("symphony:ready")
    world.say("Please resume execution.")
    assert world.kinds() == ["external_routing"]
    world.decide("release", restrictions=["external_routing"])
    assert world.poll().state == "ready"


def test_release_alone_does_not_schedule(world):
    world.label("symphony:ready", STRANGER, "remove")
    world.decide("release", restrictions=["external_routing"])
    assert world.kinds() == ["routing"]


def test_cancellation_overrides_execution_and_is_no_acceptance(world):
    world.start()
    world.decide("cancel", reason="No longer needed.")
    task = world.poll()
    assert (task.conclusion, task.closes, task.labels) == ("cancelled", False, {"symphony:running"}) and task.objection
    assert world.stop().closes


def test_lost_receipt_does_not_repost_and_a_strangers_copy_is_no_receipt(world):
    world.say("Maybe pause?")
    before = list(world.journal)
    (notice,) = world.post_notices()
    world.journal = before
    assert not world.post_notices()
    world.journal, notice["author"] = [], {"id": STRANGER}
    assert len(world.post_notices()) == 1
