"""The formats that people's tools and the engine share: digests, trailers and the marker on notices."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from symphony.errors import SymphonyError
from symphony.trackers import signature

Json = dict[str, Any]

READY, REWORK, ACCEPT = "symphony:ready", "symphony:rework", "symphony:accept"
RUNNING, REVIEW, BLOCKED, FAILED = "symphony:running", "symphony:review", "symphony:blocked", "symphony:failed"
ENGINE_LABELS = frozenset({RUNNING, REVIEW, BLOCKED, FAILED})
MARKER = "<!-- symphony-engine-notice -->"
MAX_JSON_CHARACTERS = 200_000
MAX_JSON_DEPTH = 16
MAX_NAME_CHARACTERS = 500

_OPENING = re.compile(r" {0,3}<!--\s*symphony-(contract|candidate|workflow)\b(.*)")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_NOTICE_KEY = re.compile(rf"\n<!-- symphony-notice ([\w.-]+) -->\n{MARKER}$")
_OUR_COMMENT = re.compile(r"<(?=!--\s*symphony-)")


class Invalid(SymphonyError):
    """A contract, decision or manifest breaks a rule of the task workflow."""

    code = "task_invalid"


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def canonical_bytes(value: object) -> bytes:
    return canonical(value).encode(errors="surrogatepass")


def digest(value: object) -> str:
    return hashlib.sha256(canonical_bytes(value)).hexdigest()


def parse_object(text: str, what: str) -> Json:
    """Refuses JSON that two readers could take differently."""

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key appears twice")
        return found

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not a number")

    if len(text) > MAX_JSON_CHARACTERS:
        raise Invalid(f"{what} is longer than {MAX_JSON_CHARACTERS:,} characters")
    try:
        value = json.loads(text, object_pairs_hook=unique, parse_constant=refuse)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # 1e999, half a surrogate pair
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{what} is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise Invalid(f"{what} must be a JSON object")
    if _deeper(value, MAX_JSON_DEPTH):
        raise Invalid(f"{what} is nested more than {MAX_JSON_DEPTH} deep")
    return value


def _deeper(value: object, limit: int) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(limit == 0 or _deeper(child, limit - 1) for child in children)


def trailer(kind: str, payload: object) -> str:
    # Unescaped, an arrow inside a string would end the HTML comment for Markdown.
    text = canonical(payload).replace("-->", "--\\u003e")
    return f"<!-- symphony-{kind}\n{text}\n-->"


def unfenced(text: str) -> Iterator[str]:
    """The lines outside fenced code, where a trailer or a request is only an example."""
    fence = ""
    for line in text.replace("\r", "").split("\n"):
        found = _FENCE.match(line)
        if not fence and not found:
            yield line
        elif not fence and found:
            fence = found[1]
        elif found and found[1].startswith(fence) and line.strip() == found[1]:
            fence = ""


def read_trailer(text: str, *kinds: str) -> tuple[str, Json] | None:
    """The kind and payload of the one block of these kinds, or None where the text has none."""
    if "symphony-" not in text:
        return None
    lines = list(unfenced(text))
    openings = [(at, found) for at, line in enumerate(lines) if (found := _OPENING.match(line)) and found[1] in kinds]
    if not openings:
        return None
    at, opening = openings[0]
    what = f"the symphony-{opening[1]} block"
    if len(openings) > 1:
        raise Invalid(f"there are {len(openings)} symphony blocks; keep exactly one")
    end = next((number for number in range(at + 1, len(lines)) if lines[number].strip() == "-->"), None)
    if opening[2].strip() or end is None:
        raise Invalid(f"{what} needs its opening, its JSON and its closing --> on separate lines")
    return opening[1], parse_object("\n".join(lines[at + 1 : end]), what)


def is_marked(body: str) -> bool:
    """Whether the engine wrote the note, or any agent. A quoted marker does not start its line."""
    return body.rstrip().rpartition("\n")[2] in (MARKER, signature.LINE)


def marked(text: str, key: str | None = None) -> str:
    return f"{text.rstrip()}\n\n" + (f"<!-- symphony-notice {key} -->\n" if key else "") + MARKER


def notice_key(body: str) -> str | None:
    found = _NOTICE_KEY.search(body[-200:])
    return found[1] if found else None


def inert(text: str) -> str:
    """Someone else's text, unable to carry a block or a marker."""
    return _OUR_COMMENT.sub("&lt;", text.replace("\r", ""))


def quoted(text: str) -> str:
    """A block quote is nobody's request, and contains any fence or heading that the text leaves open."""
    return "\n".join(f"> {line}" for line in inert(text).strip().split("\n"))


def name(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_NAME_CHARACTERS or "\n" in value:
        raise Invalid(f"{what} must be one line of text, of at most {MAX_NAME_CHARACTERS} characters")
    return value


def names(value: object, what: str) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise Invalid(f"{what} must be a list")
    found = tuple(name(item, f"each of {what}") for item in value)
    if len(set(found)) < len(found):
        raise Invalid(f"{what} names something twice")
    return found


def positive(value: object, what: str) -> int:
    if type(value) is not int or not 0 < value < 2**53:
        raise Invalid(f"{what} must be a positive whole number")
    return value


def one_of(value: object, what: str, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise Invalid(f"{what} must be one of: {', '.join(choices)}")
    return value


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise Invalid(f"{what} must be true or false")
    return value


def objects(value: object, what: str) -> list[Json]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Invalid(f"{what} must be a list of objects")
    names([item.get("id") for item in value], f"the ids in {what}")
    return value


def user_id(value: object, what: str) -> str:
    if not isinstance(value, str | int) or not re.fullmatch(r"[1-9][0-9]{0,18}", str(value)):
        raise Invalid(f"{what} must be a GitLab user's numeric id")
    return str(value)
