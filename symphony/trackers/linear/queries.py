"""Every GraphQL document that the Linear adapter sends.

Linear refuses a query above 10,000 points: 0.1 a scalar, 1 an object, and a connection multiplies by `first`. The
page sizes here are the largest that fit. A nested list that comes back full is read again, with more room.
"""

from dataclasses import dataclass

PAGE = 250
CHANGES_PAGE = 15  # charged on every tick, whether used or not
RECENT = 20
FEW_LABELS, FEW_RELATIONS = 12, 5
CROWDED_PAGE = 25
RECHECKED, WATCHED_RELATIONS = 20, 10  # blocked issues that a tick looks at, and the relations that it sees of each

_MORE = "pageInfo { hasNextPage endCursor }"
_BLOCKER = "id identifier state { name type }"
_LABELS = "nodes { name }"
_RELATIONS = f"nodes {{ type issue {{ {_BLOCKER} }} }}"
_NEWEST_COMMENT = "comments(first: 1) { nodes { id } }"
_ISSUES = f"""nodes {{
  {_BLOCKER} title description priority branchName url createdAt updatedAt archivedAt trashed assignee {{ id }}
  labels(first: {FEW_LABELS}) {{ {_LABELS} }} inverseRelations(first: {FEW_RELATIONS}) {{ {_RELATIONS} }}
  {_NEWEST_COMMENT}
}} {_MORE}"""
_COMMENT = "id body createdAt user { id name }"
_STATES = "states(first: 100) { nodes { id name type position } }"
_WATCH_VARIABLES = """$slug: String!, $since: DateTimeOrDuration!, $watch: [ID!]!, $watchCount: Int!,
  $blockers: [ID!]!, $blockerCount: Int!, $anyBlockers: Boolean!"""


def _compact(query: str) -> str:
    return " ".join(query.split())


@dataclass(frozen=True)
class Scoped:
    """The documents for the issues of one project, or of one team. `$slug` is the value of its `key`."""

    owner: str
    key: str
    list: str
    read: str
    tick: str
    watch: str
    check: str


def _scoped(owner: str, key: str, outside: str, states: str) -> Scoped:
    named = f"{{{key}: {{eq: $slug}}}}"
    owners = f"{owner}s(filter: {named}, first: 1, includeArchived: true)"
    # A wrong slug, or a project that the key can no longer see, would otherwise look like an empty board.
    context = f"viewer {{ id }} {owners} {{ nodes {{ id }} }}"
    watched = f"""watched: issues(filter: {{{owner}: {named}, id: {{in: $watch}}}}, first: $watchCount,
      includeArchived: true) {{ nodes {{ id updatedAt archivedAt state {{ name }} {_NEWEST_COMMENT}
        inverseRelations(first: {WATCHED_RELATIONS}) {{ nodes {{ type issue {{ id }} }} }} }} }}
      blockers: issues(filter: {{id: {{in: $blockers}}, updatedAt: {{gte: $since}}, {outside}}},
        first: $blockerCount, includeArchived: true) @include(if: $anyBlockers) {{ nodes {{ {_BLOCKER} }} }}"""

    def latest(condition: str) -> str:
        return f"""recent: issues(filter: {{{owner}: {named}{condition}}}, orderBy: updatedAt, first: {RECENT},
          includeArchived: true) {{ nodes {{ id updatedAt }} }}"""

    documents = (
        f"""query SymphonyList($slug: String!, $filter: IssueFilter!, $after: String, $start: Boolean!) {{
          {context} issues(filter: $filter, first: {PAGE}, after: $after) {{ {_ISSUES} }}
          ... @include(if: $start) {{ {latest("")} }}
        }}""",
        f"""query SymphonyRead($slug: String!, $filter: IssueFilter!, $first: Int!, $after: String) {{
          {context} issues(filter: $filter, first: $first, after: $after, includeArchived: true) {{ {_ISSUES} }}
        }}""",
        f"""query SymphonyTick({_WATCH_VARIABLES}, $filter: IssueFilter!) {{
          {context} issues(filter: $filter, first: {CHANGES_PAGE}, includeArchived: true) {{ {_ISSUES} }}
          {latest(", updatedAt: {gte: $since}")} {watched}
        }}""",
        f"query SymphonyWatch({_WATCH_VARIABLES}) {{ {watched} }}",
        f"query SymphonyCheck($slug: String!) {{ viewer {{ id name }} {owners} {{ nodes {{ name {states} }} }} }}",
    )
    return Scoped(owner, key, *map(_compact, documents))


PROJECT = _scoped(
    "project",
    "slugId",
    "or: [{project: {null: true}}, {project: {slugId: {neq: $slug}}}]",
    f"teams(first: 50) {{ nodes {{ {_STATES} }} }}",
)
TEAM = _scoped("team", "key", "team: {key: {neq: $slug}}", _STATES)

CROWDED = _compact(f"""query SymphonyCrowded($ids: [ID!]!) {{
  issues(filter: {{id: {{in: $ids}}}}, first: {CROWDED_PAGE}, includeArchived: true) {{ nodes {{
    id labels(first: 50) {{ {_LABELS} {_MORE} }} inverseRelations(first: 50) {{ {_RELATIONS} {_MORE} }}
  }} }}
}}""")

NESTED = {
    field: _compact(f"""query SymphonyNested($id: String!, $after: String) {{
      issue(id: $id) {{ {field}(first: {PAGE}, after: $after) {{ {nodes} {_MORE} }} }}
    }}""")
    for field, nodes in (("labels", _LABELS), ("inverseRelations", _RELATIONS))
}

COMMENTS = _compact(f"""query SymphonyComments($id: String!, $filter: CommentFilter, $after: String, $apps: Boolean!) {{
  viewer {{ id }}
  issue(id: $id) {{ comments(filter: $filter, first: 100, after: $after) {{
    nodes {{ {_COMMENT} user @include(if: $apps) {{ app }} botActor {{ id }} }} {_MORE}
  }} }}
}}""")

COMMENT = _compact(f"""mutation SymphonyComment($input: CommentCreateInput!) {{
  commentCreate(input: $input) {{ success comment {{ {_COMMENT} }} }}
}}""")

STATES = f"query SymphonyStates($id: String!) {{ issue(id: $id) {{ team {{ {_STATES} }} }} }}"

MOVE = _compact("""mutation SymphonyMove($id: String!, $state: String!) {
  issueUpdate(id: $id, input: {stateId: $state}) { success }
}""")
