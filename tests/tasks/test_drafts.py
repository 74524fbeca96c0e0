import pytest

from symphony.tasks.agreements import agreement
from symphony.tasks.people import drafts
from symphony.tasks.wire import Invalid

SHORT = "title: Why\ngoal: Find out.\ntype: mixed\ncriteria:\n  cause: It is named.\n"


def read(tmp_path, text):
    (path := tmp_path / "task.yaml").write_bytes(text.encode())
    return drafts.read_draft(str(path), lambda name: {"me": "7", "ada": "10"}.get(name, name), "me")


def test_short_file_gives_a_checked_contract(tmp_path):
    text = SHORT + "reviewers: ada\nbudget: 1h 30 min\ndeadline: 2027-01-15T08:00:00Z\n"
    draft = read(tmp_path, text)
    terms = agreement.checked(agreement.described(draft.description))
    assert (terms.deliverables, terms.acceptor, terms.reviewers) == ({"code": "mr", "report": "report"}, "7", ("10",))
    assert (terms.budget_ms, terms.deadline, terms.close_on_conclusion) == (5_400_000, 1_800_000_000_000, False)
    assert "- **cause**: It is named." in draft.description
    assert read(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == draft


@pytest.mark.parametrize(
    "written", ["{a: mr, b: report}", "[{a: mr}, {b: report}]", "[{id: a, kind: mr}, {id: b, kind: report}]"]
)
def test_deliverables_in_each_usual_spelling(tmp_path, written):
    description = read(tmp_path, f"{SHORT}deliverables: {written}\n").description
    assert agreement.checked(agreement.described(description)).deliverables == {"a": "mr", "b": "report"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (SHORT + "budgt: 1h\n", ":6: there is no key 'budgt'. Did you mean budget?"),
        (SHORT + "budget: 90\n", ":6: '90' is not a length of time"),
        (SHORT + "budget: 500ms\n", ":6: '500ms' is not a length of time"),
        (SHORT + "deadline: 2027-03-01\n", ":6: deadline must be a time with its zone"),
        (SHORT + "acceptance_mode: merge\n", "only for a development task"),
        (SHORT + "deliverables: [[a]]\n", ":6: deliverables must map"),
        (SHORT.replace("mixed", "chore"), ":3: type must be"),
        (SHORT.replace("Find out.", "'```'"), ":2: goal opens a code fence"),
        (SHORT.partition("criteria")[0], "criteria must map"),
    ],
)
def test_mistakes_are_named_with_their_line(tmp_path, text, complaint):
    with pytest.raises(Invalid) as error:
        read(tmp_path, text)
    assert complaint in str(error.value)


def test_criterion_may_be_called_id(tmp_path):
    assert "**id**: It is kept." in read(tmp_path, SHORT + "  id: It is kept.\n").description
