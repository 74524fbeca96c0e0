from dataclasses import replace

import pytest

from symphony.tasks import briefing, publication, wire
from symphony.tasks.agreements import decisions
from symphony.tasks.gitlab import notices
from symphony.tasks.wire import Invalid
from tests.support.task_world import CODE, DEVELOPMENT, MIXED, PROJECT, STRANGER, World, reference

MERGE = DEVELOPMENT | {"acceptance_mode": "merge"}


def hand_off(world, items=None, request=None):
    data = {"contract": world.contract, "items": items or world.items()}
    world.record(publication.handoff(world.poll(), data, request, "Done.\n```"))


def accepted(**terms):
    world = World.authorized(**terms)
    world.manifest = world.deliver()
    world.acceptance = world.decide("accept", manifest=reference(world.manifest))
    world.poll()
    return world


def test_ending_needs_conclusion_closure_and_stop():
    world = World.authorized()
    world.start()
    manifest = world.deliver()
    assert world.poll().objection and world.poll().labels == {"symphony:running"}
    world.decide("accept", manifest=reference(manifest))
    assert not world.poll().closes
    world.closed = True
    assert world.poll().state == "running"
    world.closed = False
    assert (world.stop().closes, world.poll().state) == (True, "waiting")
    world.closed = True
    assert (world.poll().state, world.poll().labels, world.poll().conclusion) == ("ended", frozenset(), "accepted")


def test_closure_is_left_to_a_person_unless_granted():
    world = accepted(close_on_conclusion=None)
    assert (world.poll().closes, world.kinds()) == (False, ["closure"])
    (notice,) = world.post_notices()
    assert "close the issue" in notice["body"] and not world.post_notices()


def test_cancelled_task_is_not_closed_on_an_authorization_that_no_longer_holds():
    world = World.authorized()
    world.decide("cancel", reason="Obsolete.")
    world.describe("Edited.")
    assert world.kinds() == ["closure"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"criteria": ["cause"]}, "covers the criterion fix"),
        ({"criteria": ["cause", "fix", "more"]}, "agreement lacks: more"),
        ({"id": "other"}, "no deliverable"),
        ({"kind": "mr"}, "must be one of: report"),
        ({"url": "https://docs.example/report"}, "must have the form"),
        ({"url": f"{PROJECT}/-/merge_requests/9"}, "must have the form"),
        ({"url": f"{PROJECT}/-/issues/2#note_101"}, "must have the form"),
        ({"url": f"{PROJECT}2/-/issues/1#note_101"}, "must have the form"),
        ({"url": "https://other.example/team/project/-/issues/1#note_101"}, "must have the form"),
        ({"version": "$publication"}, "placeholder"),
    ],
)
def test_manifest_must_match_the_agreement(change, complaint):
    world = World.authorized()
    assert complaint in world.why_ignored(world.deliver(**change))
    assert world.poll().state == "ready"


def test_manifest_must_be_complete_and_name_one_authorization_twice():
    world = World.authorized(**MIXED)
    items = world.items()
    assert "lacks the deliverable" in world.why_ignored(
        world.decide("manifest", contract=world.contract, items=items[:1])
    )
    assert "same authorization" in world.why_ignored(world.decide("manifest", items=items))


def test_work_item_route_names_the_same_issue():
    world = World.authorized()
    world.deliver(url=f"{PROJECT}/-/work_items/1#note_101")
    assert world.poll().labels == {"symphony:review"}


def test_renaming_the_project_withdraws_no_delivery():
    world = World.authorized()
    world.deliver()
    facts = world.poll().facts
    renamed = replace(facts, issue=replace(facts.issue, url="https://gitlab.example/team/new/-/issues/1"))
    assert world.poll(renamed).state == "review"


def test_only_complete_native_evidence_enters_acceptance():
    world = World.authorized(**MIXED | {"deliverables": [CODE, CODE | {"id": "docs"}, MIXED["deliverables"][1]]})
    world.decide("accept", manifest=reference(world.deliver(review=False)))
    world.merge_request(9, "merged")
    world.merge_request(10, "merged")
    assert (world.poll().state, world.kinds()) == ("waiting", ["attestation"] * 2)
    world.deliver()
    world.merge_request(9, "merged")
    assert (world.poll().state, world.kinds()) == ("waiting", ["merge"])
    world.merge_request(10, "merged")
    assert (world.poll().state, world.poll().conclusion) == ("review", None)


def test_accept_note_names_the_exact_manifest():
    world = World.authorized()
    old = world.deliver()
    world.deliver()
    assert "data.manifest" in world.why_ignored(world.decide("accept"))
    assert "does not name the manifest" in world.why_ignored(world.decide("accept", manifest=reference(old)))
    world.say("Looks good. Please resume execution.")
    assert world.poll().state == "review"


def test_accept_label_binds_the_manifest_before_it_and_borrows_no_other():
    world = World.authorized()
    world.label("symphony:accept")
    world.deliver()
    assert world.poll().state == "review"
    world.label("symphony:accept", STRANGER)
    assert world.poll().state == "review"
    world.deliver()
    world.tick_s = 0
    world.label("symphony:accept")
    assert world.poll().state == "review"
    world.tick_s = 1
    world.deliver(id="unknown")
    world.label("symphony:accept")
    assert world.poll().state == "review"
    world.deliver()
    world.label("symphony:accept")
    assert world.poll().conclusion == "accepted"
    world.deliver()
    assert world.poll().state == "review"


@pytest.mark.parametrize("note", ["report", "manifest", "acceptance", "candidate"])
def test_edited_or_missing_evidence_proves_no_completion(note):
    for spoil in (World.edit, lambda world, row: world.notes.remove(row)):
        world = accepted()
        world.react(getattr(world, note))
        assert world.poll().conclusion == "accepted"
        spoil(world, getattr(world, note))
        world.closed = True
        assert (world.poll().conclusion, world.poll().state) == (None, "waiting")


def test_manifest_is_accepted_under_the_reference_that_a_reaction_gave_it():
    world = World.authorized()
    manifest = world.deliver()
    world.poll()
    world.react(manifest)
    world.decide("accept", manifest=reference(manifest))
    assert world.poll().conclusion == "accepted"


def test_changed_source_invalidates_the_acceptance():
    world = accepted(**DEVELOPMENT)
    world.merge_request(9, "merged", sha="newer")
    assert world.kinds() == ["evidence"]
    assert "not the submitted version" in world.post_notices()[-1]["body"]
    manifest = world.deliver(version="newer")
    world.merge_request(9, "merged", sha="newer")
    assert world.poll().state == "review"
    world.decide("accept", manifest=reference(manifest))
    assert world.poll().closes


def test_merge_accepts_even_during_a_pause_and_only_with_a_manifest():
    world = World.authorized(**MERGE)
    world.merge_request(9, "merged")
    assert world.poll().state == "ready"
    world.deliver()
    world.say("Please pause this task.")
    assert world.poll().conclusion is None
    world.merge_request(9, "merged")
    assert (world.poll().closes, world.poll().available) == (True, ())


def test_external_closure_waits_and_reopening_needs_a_release():
    world = World.authorized()
    world.deliver()
    world.closed = True
    assert (world.poll().state, world.poll().labels) == ("waiting", {"symphony:blocked"})
    world.reopen()
    assert world.kinds() == ["acceptance", "reopen"]


def test_reopened_task_is_not_closed_again_on_its_old_conclusion():
    world = accepted()
    world.closed = True
    world.poll()
    world.reopen(STRANGER)
    assert (world.poll().closes, world.kinds()) == (False, ["reopen"])
    world.decide("release", restrictions=["reopen"])
    assert world.poll().state == "ready"


def test_handoff_is_posted_after_the_stop_as_a_manifest_that_people_can_accept():
    world = World.authorized()
    world.start()
    hand_off(world)
    assert world.poll().objection and not world.post_notices()
    world.stop()
    (notice,) = world.post_notices()
    body = notice["body"]
    assert "需要你做什么 / What you need to do" in body and "no merge request" in body and "`symphony:accept`" in body
    assert f"#note_{world.report['id']}" in body and "rework" in body
    decisions.check(wire.read_trailer(body, "workflow")[1])
    world.say("Thanks.")
    assert world.poll().state == "review" and not world.post_notices()
    world.label("symphony:accept")
    assert world.poll().rulings.acceptances[0].data == {"manifest": reference(notice)} and world.poll().closes


def test_publication_placeholders_bind_the_verified_merge_request():
    world = World.authorized(**MERGE)
    items = world.items(url="$publication", version="$publication")
    request = world.merge_request(9, sha="final", text="Closes #1")
    for broken, named in (([items[0] | {"version": "final"}], request), (items, None), (world.items(), request)):
        with pytest.raises(Invalid, match=r"\$publication"):
            hand_off(world, broken, named)
    hand_off(world, items, world.merge_request(9, sha="final", text="Closes #1"))
    world.merge_request(9, "merged", "final")
    world.closed = True
    (notice,) = world.post_notices()
    assert "merge_requests/9, which is merged" in notice["body"] and "symphony:accept" not in notice["body"]
    assert world.poll().state == "ended"


def test_handoff_is_refused_with_what_to_repair():
    world = World.authorized(**MIXED)
    items = world.items()
    for text in ("Closes #1", "Fixes #4, #1", f"resolves {PROJECT}/-/issues/1"):
        world.merge_request(9, text=text)
        with pytest.raises(Invalid, match="Related to #1"):
            hand_off(world, items)
    world.merge_request(9, text="Closes #12. Related to #1")
    with pytest.raises(Invalid, match="has changed"):
        hand_off(world, [items[0], items[1] | {"version": "other"}])
    with pytest.raises(Invalid, match="contract must be"):
        publication.handoff(world.poll(), {"items": items}, None, "")
    hand_off(world, items)
    with pytest.raises(Invalid, match="already waiting"):
        hand_off(world, items)


def test_intermediate_review_goes_on_only_after_the_merge_of_that_version_if_asked():
    for continue_after, sha, state in (
        ("merged", "abc", "ready"),
        ("merged", "other", "review"),
        (None, "abc", "review"),
    ):
        world = World.authorized(**MIXED)
        world.record(publication.review(world.poll(), world.merge_request(), continue_after, "Part one."))
        assert "merge_requests/9" in world.post_notices()[0]["body"]
        world.say("Nice. Please resume execution.")
        assert world.poll().labels == {"symphony:review"}
        world.merge_request(9, "merged", sha)
        assert world.poll().state == state
        world.rework()
        assert world.poll().state == "ready" and "Rework is requested for fix" in briefing.instructions(world.poll())


def test_continuation_passes_admission_again():
    world = World.authorized(**MIXED)
    world.record(publication.review(world.poll(), world.merge_request(), "merged", ""))
    world.post_notices()
    world.say("Please pause this task.")
    world.merge_request(9, "merged")
    assert world.kinds() == ["pause"]


def test_persons_manifest_is_answered_once_with_its_reference():
    world = World.authorized()
    manifest = world.deliver()
    (notice,) = world.post_notices()
    assert reference(manifest) in notice["body"] and notices.TO_DO in notice["body"] and not world.post_notices()
    world.label("symphony:accept")
    assert world.poll().closes


@pytest.mark.parametrize("decide", [World.rework, lambda world: world.decide("pause")])
def test_handoff_does_not_overtake_a_decision_that_its_agent_has_yet_to_hear_of(decide):
    world = World.authorized()
    world.start()
    decide(world)
    with pytest.raises(Invalid, match="being stopped"):
        hand_off(world)
