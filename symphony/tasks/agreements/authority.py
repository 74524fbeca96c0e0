"""Delegated authority: a bot publishes a decision, and an Ed25519 signature shows whose request it carries."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from symphony.tasks import wire
from symphony.tasks.agreements.facts import Note, TaskFacts, seconds
from symphony.tasks.wire import Invalid, Json

MAX_AGE_S, MAX_SKEW_S = 300, 60
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)

# The first key makes the library import its backend, which a running worker may not do.
Ed25519PublicKey.from_public_bytes(bytes(32))


@dataclass(frozen=True)
class Delegation:
    """Which bot may publish whose decisions, under which key."""

    principal: str
    publisher: str
    public_key: str

    @classmethod
    def parse(cls, given: object) -> Delegation:
        # Workers get these settings, so a private key must not be able to ride along.
        if not isinstance(given, Mapping) or given.keys() - {"principal", "publisher", "public_key"}:
            raise Invalid("delegated_authority must have the keys principal, publisher and public_key, and no other")
        principal, publisher = (
            wire.user_id(given.get(key), f"delegated_authority.{key}") for key in ("principal", "publisher")
        )
        _decode(given.get("public_key"), 32, "delegated_authority.public_key")
        return cls(principal, publisher, given["public_key"])


def _decode(text: object, size: int, what: str) -> bytes:
    try:
        raw = base64.b64decode(str(text), validate=True)
    except ValueError:
        raw = b""
    if len(raw) != size:
        raise Invalid(f"{what} must be {size} bytes in base64")
    return raw


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def new_key() -> str:
    return _encode(Ed25519PrivateKey.generate().private_bytes_raw())


def _private(key: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_decode(key.strip(), 32, "the signing key"))


def public_key(key: str) -> str:
    return _encode(_private(key).public_key().public_bytes_raw())


def evidence(session: str, at: str, request: object) -> Json:
    """Identifies the request, in a person's own Codex session, that a signed decision carries out."""
    if not _UUID.fullmatch(session) or seconds(at) is None or not isinstance(request, str) or not request.strip():
        raise Invalid(
            "the evidence needs the Codex session's UUID, the time of the request with its zone, and its text"
        )
    quoted = {"request": request, "request_sha256": hashlib.sha256(request.encode()).hexdigest()}
    return {"kind": "codex-user-request", "session": session, "at": at, **quoted}


def _scope(decision: Json, delegation: Delegation, facts: TaskFacts) -> Json:
    return {
        "schema": 1,
        "principal": delegation.principal,
        "publisher": delegation.publisher,
        "repository": facts.project_url.partition("://")[2],
        "issue": facts.issue.iid,
        "decision": {key: value for key, value in decision.items() if key != "authority"},
    }


def sign(decision: Json, key: str, delegation: Delegation, facts: TaskFacts, proof: Json, now: float) -> Json:
    if public_key(key) != delegation.public_key:
        raise Invalid("this key does not belong to delegated_authority.public_key")
    grant = _scope(decision, delegation, facts) | {"issued_at": int(now), "evidence": proof}
    signature = _encode(_private(key).sign(wire.canonical_bytes(grant)))
    return decision | {"authority": {"grant": grant, "signature": signature}}


def verify(decision: Json, note: Note, delegation: Delegation | None, facts: TaskFacts) -> str:
    """Returns the digest of the grant, which is the same for every copy of the note."""
    if delegation is None:
        raise Invalid("it is signed, but no delegated_authority is configured")
    if delegation.principal != facts.assignee:
        raise Invalid("the delegated principal is not the configured assignee")
    if note.author != delegation.publisher:
        raise Invalid("a signed decision counts only from the configured publisher")
    authority = decision["authority"]
    if not isinstance(authority, dict) or not isinstance(grant := authority.get("grant"), dict):
        raise Invalid("authority needs a grant and a signature")
    verifier = Ed25519PublicKey.from_public_bytes(base64.b64decode(delegation.public_key))
    try:
        verifier.verify(_decode(authority.get("signature"), 64, "the signature"), wire.canonical_bytes(grant))
    except InvalidSignature:
        raise Invalid("the signature is not valid") from None
    for key, expected in _scope(decision, delegation, facts).items():
        if wire.canonical(grant.get(key)) != wire.canonical(expected):
            raise Invalid(f"the grant was issued for another {key}")
    if note.created is None or note.created != note.updated:
        raise Invalid("a signed note must be unedited")
    if not -MAX_SKEW_S <= note.created - wire.positive(grant.get("issued_at"), "issued_at") <= MAX_AGE_S:
        raise Invalid("the note was not posted within five minutes of its signing")
    proof = grant["evidence"] if isinstance(grant.get("evidence"), dict) else {}
    expected_proof = evidence(str(proof.get("session")), str(proof.get("at")), proof.get("request"))
    if any(proof.get(key) != value for key, value in expected_proof.items()):
        raise Invalid("the evidence does not identify a Codex user's request")
    return wire.digest(grant)
