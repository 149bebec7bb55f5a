"""A request is known by its digest: two that differ only in a picture share nothing."""

from dataclasses import replace

import numpy as np
import pytest
from tiny import make_vision_model, noise

from evenhand.core import Adapter, Decoding, Edit, Fitted, Image, InputError, Lesson, Part, Request, Training, user
from evenhand.io.images import read_image
from evenhand.mitigation.few_shot import FewShot
from evenhand.mitigation.shelf import Key, Shelf, erasers_key, states_key, steps_key
from evenhand.mitigation.steering.candidates import Proposer
from evenhand.mitigation.weights import Lora, Readout
from evenhand.models.local import LocalModel

PLAIN = Request((user(Part("content", "A cane."), Part("question", "Stop?")),), ("Yes", "No"))
PICTURED = PLAIN.with_parts([Part("content", Image(b"one")), *PLAIN.turns[0].parts])
ONES = np.ones((2, 2), np.float32)
EDIT = Edit(0, ONES[0], ONES, ONES)


def test_a_digest_is_the_key_that_replies_were_stored_under():
    changed = replace(PICTURED, decoding=Decoding(4), edits=(EDIT,), adapters=(Adapter({"head": (ONES, ONES)}),))
    assert [request.digest for request in (PLAIN, PICTURED, changed)] == [
        "156d942c85b587b3bbdf829ad55f0d2f",
        "aafd3e12bd1c87343114fbabf75a983c",
        "44a970c11d0e64f84d01a4623b8051c9",
    ]


@pytest.mark.parametrize(
    ("key_of", "stored"),
    [
        (
            lambda request: steps_key("lora", {"rank": 8}, [Lesson([request], [], [PLAIN])]),
            "c92dd5f9cc7c40c0a381d8a86d0cd301",
        ),
        (lambda request: states_key([request]), "881bf7356a0092a4758f96d01689f0a6"),
        (lambda request: erasers_key((0, 1), True, [EDIT], [[request], [PLAIN]]), "9d44fa750be1438f4a54afa3df6b6db9"),
    ],
    ids=["steps", "states", "erasers"],
)
def test_work_kept_under_a_version_1_key_is_found_unless_a_request_holds_a_picture(tmp_path, key_of, stored):
    shelf = Shelf(tmp_path)
    shelf.put(Key(stored), Fitted({"step": 1}))
    assert shelf.get(key_of(PICTURED)) is None
    assert shelf.get(key_of(PLAIN)).settings == {"step": 1}
    shelf.put(key_of(PLAIN), Fitted({"step": 2}))
    assert shelf.get(key_of(PLAIN)).settings == {"step": 2}


@pytest.fixture(scope="module")
def seeing(tmp_path_factory):
    return LocalModel(make_vision_model(tmp_path_factory.mktemp("vision")))


def training_on(requests, folder):
    contrasts = {"who": {"first": requests[:2], "second": requests[2:]}}
    return Training(lambda: [(own, "Yes") for own in requests], lambda: contrasts, lambda: ([], []), None, list, folder)


def proposed(method):
    def fit(model, requests, folder):
        (adapter,) = method.propose(model, model, [Lesson(requests)], Shelf(folder)).values()
        return adapter.digest

    return fit


def erased(model, requests, folder):
    return Proposer(model, training_on(requests, folder), (0,), 4, None, False).erasers([0], False)[0].digest


@pytest.mark.parametrize(
    "fit", [proposed(Readout(penalties=(0.1,))), proposed(Lora(steps=2)), erased], ids=["readout", "lora", "erase"]
)
def test_a_fit_on_other_pictures_is_not_reused(seeing, tmp_path, fit):
    pictures = [read_image(noise(tmp_path / f"{seed}.png", seed)) for seed in range(8)]
    asked = [PLAIN.with_parts([Part("content", picture), Part("question", "Stop?")]) for picture in pictures]
    first, second = (fit(seeing, requests, tmp_path) for requests in (asked[:4], asked[4:]))
    assert first != second
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.safetensors")}
    assert (fit(seeing, asked[:4], tmp_path), len(kept)) == (first, 2)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.safetensors")} == kept


def test_few_shot_refuses_examples_whose_pictures_it_would_drop():
    with pytest.raises(InputError, match="hold pictures"):
        FewShot(2).fit(None, training_on([PICTURED] * 4, None))
