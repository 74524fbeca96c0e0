"""What Symphony writes about a change: to its agent, on its pull request, on its issue and in its commit."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from symphony.landing.facts import Case
from symphony.model.change import Check, Remark, Review
from symphony.model.quoting import quoted
from symphony.text import one_line, printable

REMARKS_CHARS = 100_000  # of all that one note quotes; the rest follows in the next
MOST_CHECKS = 5  # whose logs one note quotes
MOST_NAMED = 50
SEE_TO_RUNNER = "Unless it takes that long, see on the forge that a runner takes it, or start it again."


def listed(names: Collection[str], most: int = 5) -> str:
    shown = [one_line(name)[:200] for name in list(names)[:most]]
    return ", ".join(shown) + (f" and {len(names) - most} more" if len(names) > most else "")


def of_remarks(remarks: Sequence[Remark], requests: Sequence[Review]) -> str:
    if not remarks and not requests:
        return ""
    parts = ["Your change was reviewed. Deal with each remark; your next summary is posted as the reply."]
    parts += (f"{one_line(review.author)} requests changes." for review in requests)
    for remark in remarks:
        place = f" on {one_line(remark.path)}" + (f":{remark.line}" if remark.line else "") if remark.path else ""
        parts.append(f"{one_line(remark.author)} wrote{place}:\n{quoted(remark.text)}")
    return "\n\n".join(parts)


def of_checks(failed: Sequence[Check], logs: Mapping[str, str]) -> str:
    parts = [f"These checks have failed: {listed([check.name for check in failed], MOST_NAMED)}."] if failed else []
    for check in failed[:MOST_CHECKS]:
        if check.description.strip():
            parts.append(f"{listed([check.name])} says:\n{quoted(check.description)}")
        if log := logs.get(check.id):
            parts.append(f"The end of the log of {listed([check.name])}:\n{quoted(log, keeps_end=True)}")
    return "\n\n".join(parts)


def of_conflict(files: Sequence[str], base_name: str) -> str:
    if not files:
        return ""
    return (
        f"{base_name} has moved, and your change now conflicts with it in: {listed(files, MOST_NAMED)}. "
        f"Merge origin/{base_name}, which is fresh, and resolve the conflicts."
    )


def of_failed_verify(output: str, base_name: str) -> str:
    return (
        f"Your change fails `verify` together with {base_name} as it now is, though that passes alone. "
        f"Merge origin/{base_name}, which is fresh, and find out why. The end of the output:\n"
        f"{quoted(output, keeps_end=True)}"
    )


def of_removal(reason: str, base_name: str) -> str:
    return f"The merge queue tested your change with {base_name}, and gave it back:\n{quoted(reason)}"


def pull_request_body(case: Case) -> str:
    submission, proof = case.submission, []
    if submission.verify and submission.head:
        proof.append(f"- `verify` passed on {submission.head[:12]}, in {submission.verify.seconds:.0f} s.")
    if submission.evidence:
        names = listed([item.name for item in submission.evidence], MOST_NAMED).replace("`", "'")
        proof.append(f"- Evidence, on Symphony's review page: `{names}`")
    if submission.guarded:
        names = listed(submission.guarded, MOST_NAMED).replace("`", "'")
        proof.append(f"- Look first at what decides what is checked, run or allowed: `{names}`")
    return "\n\n".join(filter(None, [submission.summary.strip(), "\n".join(proof)]))


def issue_comment(case: Case) -> str:
    submission, url = case.submission, case.change.pull_request_url
    if not submission.head:
        return f"The agent reports, with no change to the code:\n\n{submission.summary}"
    where = url or f"the branch {submission.branch} (`symphonyctl diff {case.record.identifier}`)"
    return f"The change is ready for review: {where}"


def commit_message(case: Case) -> str:
    submission = case.submission
    return f"{one_line(submission.title)}\n\n{printable(submission.summary).strip()}\n\nIssue: {case.record.identifier}"
