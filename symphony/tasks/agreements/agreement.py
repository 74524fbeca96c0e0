"""The terms under which an agent works, and the self-checked block that holds them."""

from __future__ import annotations

from dataclasses import dataclass

from symphony.tasks import wire
from symphony.tasks.wire import Invalid, Json

KINDS_BY_TYPE = {"research": {"report"}, "development": {"mr"}, "mixed": {"mr", "report"}}
LAST_DEADLINE_MS = 10**14


@dataclass(frozen=True)
class Condition:
    """An event to wait for: an issue of the same project closes, or a merge request merges."""

    kind: str
    number: int
    version: str | None = None  # the source commit that has to be the merged one

    @classmethod
    def parse(cls, data: object, what: str) -> Condition:
        if not isinstance(data, dict):
            raise Invalid(f"{what} must be an object with kind and number")
        kind = wire.one_of(data.get("kind"), f"the kind of {what}", "issue", "mr")
        return cls(kind, wire.positive(data.get("number"), f"the number of {what}"))

    def __str__(self) -> str:
        return f"merge request !{self.number}" if self.kind == "mr" else f"issue #{self.number}"


@dataclass(frozen=True)
class Dependency:
    """Something that the task, or some of its criteria, waits for."""

    id: str
    condition: Condition
    scope: tuple[str, ...] | None  # None blocks the whole task


@dataclass(frozen=True)
class Agreement:
    """What is to be delivered, within which limits, and who accepts it."""

    type: str
    criteria: tuple[str, ...]
    deliverables: dict[str, str]  # the kind of each id
    acceptor: str
    reviewers: tuple[str, ...]
    acceptance_mode: str
    budget_ms: int | None
    deadline: int | None  # Unix milliseconds
    close_on_conclusion: bool
    dependencies: tuple[Dependency, ...]

    @classmethod
    def parse(cls, data: Json) -> Agreement:
        given = {key: value for key, value in data.items() if value is not None}
        task_type = wire.one_of(given.get("type"), "type", *KINDS_BY_TYPE)
        if not (criteria := wire.names(given.get("criteria"), "criteria")):
            raise Invalid("criteria must name at least one criterion")
        deliverables = {
            item["id"]: wire.one_of(item.get("kind"), f"the kind of deliverable {item['id']}", "mr", "report")
            for item in wire.objects(given.get("deliverables"), "deliverables")
        }
        if missing := KINDS_BY_TYPE[task_type].difference(deliverables.values()):
            raise Invalid(f"a {task_type} task needs a deliverable of kind {' and '.join(sorted(missing))}")
        mode = wire.one_of(given.get("acceptance_mode", "separate"), "acceptance_mode", "separate", "merge")
        if mode == "merge" and (task_type != "development" or len(deliverables) != 1):
            raise Invalid("acceptance_mode merge is only for a development task that one merge request delivers")
        if not isinstance(reviewers := given.get("reviewers", []), list):
            raise Invalid("reviewers must be a list")
        if "deadline" in given and wire.positive(given["deadline"], "deadline") > LAST_DEADLINE_MS:
            raise Invalid("deadline must be a time in Unix milliseconds")
        dependencies = wire.objects(given.get("dependencies", []), "dependencies")
        return cls(
            type=task_type,
            criteria=criteria,
            deliverables=deliverables,
            acceptor=wire.user_id(given.get("acceptor"), "acceptor"),
            reviewers=tuple(wire.user_id(reviewer, "each of reviewers") for reviewer in reviewers),
            acceptance_mode=mode,
            budget_ms=wire.positive(given["budget_ms"], "budget_ms") if "budget_ms" in given else None,
            deadline=given.get("deadline"),
            close_on_conclusion=wire.flag(given.get("close_on_conclusion", False), "close_on_conclusion"),
            dependencies=tuple(_dependency(item, criteria) for item in dependencies),
        )


def _dependency(item: Json, criteria: tuple[str, ...]) -> Dependency:
    what = f"dependency {item['id']}"
    scope = None if item.get("scope") is None else wire.names(item["scope"], f"the scope of {what}")
    if scope is not None and not (scope and set(scope) <= set(criteria)):
        raise Invalid(f"the scope of {what} must list criteria of the agreement; omit it to block the whole task")
    return Dependency(item["id"], Condition.parse(item, what), scope)


def sealed(terms: Json) -> Json:
    """The terms with the checksum that makes them a contract."""
    rest = {key: value for key, value in terms.items() if key != "contract_sha"}
    return rest | {"contract_sha": wire.digest(rest)}


def checked(contract: Json) -> Agreement:
    if contract != sealed(contract):
        raise Invalid("contract_sha does not match the contract")
    return Agreement.parse(contract)


def described(description: str) -> Json | None:
    """The description's contract. A doubled or malformed block is an error, never the same as no block."""
    if not (block := wire.read_trailer(description, "contract")):
        return None
    checked(block[1])
    return block[1]


def offer(description: str) -> Json:
    """The data of a candidate or an authorize note for exactly this description."""
    if not (contract := described(description)):
        raise Invalid("the issue's description has no symphony-contract block")
    return contract | {"issue_version": wire.digest(description)}


def contract_of(offered: Json) -> Json:
    return {key: value for key, value in offered.items() if key != "issue_version"}


def mismatch(offered: Json, description: str, *, by_label: bool) -> str | None:
    """Why an authorization of these terms does not cover this description."""
    if offered["issue_version"] != wire.digest(description):
        return "the description is not the version that was authorized"
    try:
        contract = described(description)
    except Invalid as error:
        return f"the description's contract is unusable: {error}"
    if by_label and contract != contract_of(offered):
        return "the candidate does not repeat the description's contract"
    if contract and Agreement.parse(contract) != Agreement.parse(offered):
        return "the note's agreement differs from the description's contract"
    return None
