// Reads a unified diff into rows.

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)/s;
const KINDS = { "+": "added", "-": "removed", " ": "same", "\\": "note" };

/** Hunks of {heading, rows, old, new}, the last two being the lines at which it starts. */
export function hunksOf(patch) {
  const hunks = [];
  let next;
  for (const line of patch.split("\n")) {
    const start = line.match(HUNK);
    const kind = KINDS[line[0]];
    if (start) {
      // An empty side names the line before it.
      next = { old: Number(start[1]) + (start[2] === "0"), new: Number(start[3]) + (start[4] === "0") };
      hunks.push({ heading: start[5], rows: [], ...next, next });
    } else if (kind && next) {
      const has = (other) => kind === "same" || kind === other;
      hunks
        .at(-1)
        .rows.push({ kind, text: line.slice(1), old: has("removed") && next.old++, new: has("added") && next.new++ });
    }
  }
  hunks.forEach((hunk) => markEdits(hunk.rows));
  return hunks;
}

/** Marks the first row of each edit, and where as many lines came as went, what differs within each pair. */
function markEdits(rows) {
  for (let first = 0; first < rows.length; first++) {
    let end = first;
    while (end < rows.length && rows[end].kind !== "same") end++;
    if (end === first) continue;
    rows[first].startsEdit = true;
    const { removed = [], added = [] } = Object.groupBy(rows.slice(first, end), (row) => row.kind);
    if (removed.length === added.length) removed.forEach((row, index) => markDifference(row, added[index]));
    first = end;
  }
}

function markDifference(one, other) {
  const [these, those] = [one, other].map((row) => row.text.match(/[\p{L}\p{N}\p{M}_]+|./gsu) ?? []);
  const most = Math.min(these.length, those.length);
  let [lead, tail] = [0, 0];
  while (lead < most && these[lead] === those[lead]) lead++;
  while (lead + tail < most && these.at(-1 - tail) === those.at(-1 - tail)) tail++;
  const [before, after] = [these.slice(0, lead).join(""), these.slice(these.length - tail).join("")];
  if (!(before + after).trim()) return;
  for (const row of [one, other]) row.differs = [before.length, row.text.length - after.length];
}
