import random
from types import SimpleNamespace

from symphony.model.entries.turns import Told
from symphony.worker.run.delivery import InputDelivery, pack_notes, pack_turn

INPUT_CHARACTERS = 2**20
MORE = "\n\n[This goes on in the next message.]"


def test_a_small_turn_is_one_input():
    (parcel,) = pack_turn("Work.", {3: "One.", 4: "Two."}, "v1", INPUT_CHARACTERS)
    assert parcel.text == "Work.\n\nFrom the people who own this issue, or from Symphony:\n\nOne.\n\nTwo."
    assert (parcel.opens_turn, parcel.notes, parcel.briefed) == (True, [3, 4], "v1")
    assert pack_notes({}, INPUT_CHARACTERS) == []


def test_texts_of_any_size_fit_whole_and_in_order():
    chance = random.Random(5)
    sizes = [1, 100_000, 1_000_000, INPUT_CHARACTERS - len(MORE), INPUT_CHARACTERS, 2_500_000]
    for _ in range(25):
        text = ("é" * chance.choice([70, 3_000_000]) + chance.choice(" \n")) * 2
        text = (text * (2_500_000 // len(text) + 1))[: chance.choice(sizes)]
        notes = {number: str(number) * chance.choice(sizes) for number in range(chance.randrange(4))}
        parcels = pack_turn(text, notes, "v1", INPUT_CHARACTERS)
        assert max(len(parcel.text) for parcel in parcels) <= INPUT_CHARACTERS
        sent = ""
        for parcel in parcels:
            sent += parcel.text.removesuffix(MORE)
            # Nothing counts as told before its last character.
            assert all(sent.count(str(number)) == len(notes[number]) for number in parcel.notes)
            assert not parcel.briefed or sent.startswith(text)
        assert [number for parcel in parcels for number in parcel.notes] == list(notes)
        assert sum(parcel.opens_turn for parcel in parcels) == sum(bool(parcel.briefed) for parcel in parcels) == 1


def test_a_note_whose_steer_is_refused_stays_untold():
    told = []
    delivery = InputDelivery(SimpleNamespace(note=told.append))
    for parcel in pack_turn("p" * 1_000_000, {1: "short", 2: "n" * 100_000}, "v1", INPUT_CHARACTERS):
        delivery.send(parcel)
    delivery.on_turn_completed()
    assert told == [Told([1], "v1")]
