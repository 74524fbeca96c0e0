"""Knows when the thread really has a text. Codex's reply only means that it is queued, and an interrupt drops it."""

from __future__ import annotations

from dataclasses import dataclass

from symphony.worker.context import Context


@dataclass
class Parcel:
    text: str
    told: dict[str, object]  # the fields of the entry that records its arrival
    opens_turn: bool
    is_accepted: bool = False


class Delivery:
    """What is never confirmed stays in the record, and is sent again with the next turn."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._parcels: list[Parcel] = []

    def send(self, parcel: Parcel) -> None:
        self._parcels = [parcel] if parcel.opens_turn else [*self._parcels, parcel]

    def on_user_message(self, text: str) -> None:
        self._confirm([parcel for parcel in self._parcels if parcel.text == text][:1])

    def on_model_output(self) -> None:
        if self._parcels and self._parcels[0].opens_turn:
            self._confirm(self._parcels[:1])

    def on_turn_completed(self) -> None:
        self._confirm([parcel for parcel in self._parcels if parcel.opens_turn or parcel.is_accepted])

    def _confirm(self, parcels: list[Parcel]) -> None:
        for parcel in parcels:
            self._parcels.remove(parcel)
            self._context.note("told", **parcel.told)
