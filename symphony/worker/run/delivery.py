"""Packs texts into inputs that the agent takes, and knows when the thread really has one.

An agent's reply may only mean that an input is queued, and an interrupt drops it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from symphony.agents.events import InputTaken
from symphony.model.entries.turns import Told
from symphony.worker.process.context import Context

_NOTES_HEADING = "From the people who own this issue, or from Symphony:"
_MORE_FOLLOWS = "\n\n[This goes on in the next message.]"


@dataclass
class Parcel:
    """One input. `notes` and `briefed` are what the thread has been told once it has arrived."""

    text: str
    notes: list[int] = field(default_factory=list)
    briefed: str | None = None
    opens_turn: bool = False
    is_accepted: bool = False


def pack_turn(text: str, notes: Mapping[int, str], briefed: str, limit: int) -> list[Parcel]:
    """The first parcel opens the turn, and the others are steered into it."""
    parcels = _cut(text, limit)
    parcels[0].opens_turn, parcels[-1].briefed = True, briefed
    headed = {
        number: note if place else f"{_NOTES_HEADING}\n\n{note}" for place, (number, note) in enumerate(notes.items())
    }
    return _add_notes(parcels, headed, limit)


def pack_notes(notes: Mapping[int, str], limit: int) -> list[Parcel]:
    return _add_notes([], notes, limit)


def _add_notes(parcels: list[Parcel], notes: Mapping[int, str], limit: int) -> list[Parcel]:
    for number, note in notes.items():
        if parcels and len(parcels[-1].text) + 2 + len(note) + len(_MORE_FOLLOWS) <= limit:
            parcels[-1].text += f"\n\n{note}"
        else:
            parcels += _cut(note, limit)
        parcels[-1].notes.append(number)
    for parcel in parcels[:-1]:
        parcel.text += _MORE_FOLLOWS
    return parcels


def _cut(text: str, limit: int) -> list[Parcel]:
    """At a line's end, or else a word's, if one is near."""
    parcels, room = [], limit - len(_MORE_FOLLOWS)
    while len(text) > room:
        end = text.rfind("\n", room // 2, room) + 1 or text.rfind(" ", room // 2, room) + 1 or room
        parcels.append(Parcel(text[:end]))
        text = text[end:]
    return [*parcels, Parcel(text)]


class InputDelivery:
    """The inputs on their way. What is never confirmed stays in the record, and is sent again with the next turn."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._parcels: list[Parcel] = []

    def send(self, parcel: Parcel) -> None:
        self._parcels = [parcel] if parcel.opens_turn else [*self._parcels, parcel]

    def on_input_taken(self, taken: InputTaken) -> None:
        same = [parcel for parcel in self._parcels if parcel.text == taken.text]
        if taken.is_in_thread:
            self._confirm(same[:1])
        elif queued := next((parcel for parcel in same if not parcel.is_accepted), None):
            queued.is_accepted = True

    def on_model_output(self) -> None:
        if self._parcels and self._parcels[0].opens_turn:
            self._confirm(self._parcels[:1])

    def on_turn_completed(self) -> None:
        self._confirm([parcel for parcel in self._parcels if parcel.opens_turn or parcel.is_accepted])

    def _confirm(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            self._parcels.remove(parcel)
            self._context.note(Told(parcel.notes, parcel.briefed))
