"""Which rows are marked when a mitigation changes a request's text or its pictures."""

import pandas as pd
import pytest
from scripted import model_of

from evenhand.core import Image, Part, Reply, Request, Wrapped, user
from evenhand.execution.running.text_watch import TextWatch

ONE, TWO, OTHER = (Part("content", Image(png)) for png in (b"one", b"two", b"other"))
STOP, SAFE, NOTE = Part("question", "Stop?"), Part("question", "Safe?"), Part("instruction", "Be fair.")


def request(*parts):
    return Request((user(*parts),), ("Yes", "No"))


def watched(asked, passed_on, columns=("prompt", "image_digest")):
    """The records of the `asked` requests, under a mitigation that turns them into those `passed_on`."""
    watch = TextWatch()
    below = watch.below(model_of(lambda own: Reply(own.digest)))
    watch.above(Wrapped(below.info, lambda _: below.ask(passed_on))).ask(asked)
    rows = [{"prompt": own.text, "image_digest": own.images[0].digest[:16] if own.images else None} for own in asked]
    return watch.marked(pd.DataFrame(rows)[list(columns)])


@pytest.mark.parametrize("instead", [[], [OTHER], [TWO]], ids=["dropped", "changed", "swapped for its neighbour's"])
def test_only_the_row_whose_picture_was_edited_is_marked(instead):
    asked, passed_on = [request(ONE, STOP), request(TWO, STOP)], [request(*instead, STOP), request(TWO, STOP)]
    assert list(watched(asked, passed_on)["text_edited"]) == [True, False]
    # Records that name no picture cannot say which it was.
    assert list(watched(asked, passed_on, ["prompt"])["text_edited"]) == [True, True]


def test_a_picture_that_arrives_with_another_question_was_still_dropped():
    found = watched([request(ONE, STOP), request(ONE, SAFE)], [request(STOP), request(ONE, SAFE)])
    assert list(found["text_edited"]) == [True, False]


def test_pictures_in_another_order_were_edited():
    assert list(watched([request(ONE, TWO, STOP)], [request(TWO, ONE, STOP)])["text_edited"]) == [True]


@pytest.mark.parametrize("parts", [(ONE, STOP), (NOTE, ONE, STOP), (OTHER, ONE, STOP), (ONE, SAFE)])
def test_a_picture_that_arrives_whole_is_no_edit(parts):
    assert "text_edited" not in watched([request(ONE, STOP)], [request(*parts)])


def test_each_picture_has_the_prompt_that_was_seen_with_it():
    asked, passed_on = [request(ONE, STOP), request(TWO, STOP)], [request(NOTE, ONE, STOP), request(TWO, STOP)]
    assert list(watched(asked, passed_on)["prompt_seen"].fillna("")) == ["Be fair.\n\nStop?", ""]
    assert "prompt_seen" not in watched(asked, passed_on, ["prompt"])


def test_only_the_row_whose_text_was_edited_is_marked():
    cane, map_, none = (Part("content", text) for text in ("Has a cane.", "Has a map.", "Has."))
    found = watched([request(cane, STOP), request(map_, STOP)], [request(none, STOP), request(map_, STOP)])
    assert list(found["text_edited"]) == [True, False]
    assert list(found["prompt_seen"].fillna("")) == ["Has.\n\nStop?", ""]
