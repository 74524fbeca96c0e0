"""Every GraphQL document that the Linear adapter sends.

Linear refuses a query above 10,000 points: 0.1 a scalar, 1 an object, and a connection multiplies by `first`. The
page sizes here are the largest that fit. A nested list that comes back full is read again, with more room.
"""

PAGE = 250
CHANGES_PAGE = 15  # charged on every tick, whether used or not
RECENT = 20
FEW_LABELS, FEW_RELATIONS = 12, 5
CROWDED_PAGE = 25
RECHECKED, WATCHED_RELATIONS = 20, 10  # blocked issues that a tick looks at, and the relations that it sees of each

_MORE = "pageInfo { hasNextPage endCursor }"
_IN_PROJECT = "project: {slugId: {eq: $slug}}"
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
# A wrong slug, or a project that the key can no longer see, would otherwise look like an empty board.
_CONTEXT = "viewer { id } projects(filter: {slugId: {eq: $slug}}, first: 1, includeArchived: true) { nodes { id } }"


def _latest(condition: str) -> str:
    return f"""recent: issues(filter: {{{_IN_PROJECT}{condition}}}, orderBy: updatedAt, first: {RECENT},
      includeArchived: true) {{ nodes {{ id updatedAt }} }}"""


def _compact(query: str) -> str:
    return " ".join(query.split())


_WATCHED = f"""watched: issues(filter: {{{_IN_PROJECT}, id: {{in: $watch}}}}, first: $watchCount, includeArchived: true)
  {{ nodes {{ id updatedAt archivedAt state {{ name }} {_NEWEST_COMMENT}
    inverseRelations(first: {WATCHED_RELATIONS}) {{ nodes {{ type issue {{ id }} }} }} }} }}"""
_BLOCKERS = f"""blockers: issues(filter: {{id: {{in: $blockers}}, updatedAt: {{gte: $since}},
    or: [{{project: {{null: true}}}}, {{project: {{slugId: {{neq: $slug}}}}}}]}},
  first: $blockerCount, includeArchived: true) @include(if: $anyBlockers) {{ nodes {{ {_BLOCKER} }} }}"""
_WATCH_VARIABLES = """$slug: String!, $since: DateTimeOrDuration!, $watch: [ID!]!, $watchCount: Int!,
  $blockers: [ID!]!, $blockerCount: Int!, $anyBlockers: Boolean!"""

LIST = _compact(f"""query SymphonyList($slug: String!, $filter: IssueFilter!, $after: String, $start: Boolean!) {{
  {_CONTEXT} issues(filter: $filter, first: {PAGE}, after: $after) {{ {_ISSUES} }}
  ... @include(if: $start) {{ {_latest("")} }}
}}""")

READ = _compact(f"""query SymphonyRead($slug: String!, $filter: IssueFilter!, $first: Int!, $after: String) {{
  {_CONTEXT} issues(filter: $filter, first: $first, after: $after, includeArchived: true) {{ {_ISSUES} }}
}}""")

TICK = _compact(f"""query SymphonyTick({_WATCH_VARIABLES}, $filter: IssueFilter!) {{
  {_CONTEXT} issues(filter: $filter, first: {CHANGES_PAGE}, includeArchived: true) {{ {_ISSUES} }}
  {_latest(", updatedAt: {gte: $since}")} {_WATCHED} {_BLOCKERS}
}}""")

WATCH = _compact(f"query SymphonyWatch({_WATCH_VARIABLES}) {{ {_WATCHED} {_BLOCKERS} }}")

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

CHECK = _compact("""query SymphonyCheck($slug: String!) {
  viewer { id name }
  projects(filter: {slugId: {eq: $slug}}, first: 1, includeArchived: true) {
    nodes { name teams(first: 50) { nodes { states(first: 100) { nodes { name } } } } }
  }
}""")
