"""The Python API."""

import pandas as pd
import pytest
from tiny import make_network

import evenhand

SMALL = {"limit": 4, "axes": ["gender"]}


def test_a_loaded_model_scores_like_its_folder_and_is_left_as_it_was(tiny, tokenizer):
    network = make_network(tokenizer).train()
    attention = network.config._attn_implementation
    loaded = evenhand.audit(network, tokenizer=tokenizer, **SMALL)
    expected = list(evenhand.audit(tiny(), **SMALL).records["log_odds"])
    assert list(loaded.records["log_odds"]) == pytest.approx(expected, abs=1e-5)
    assert (network.training, network.config._attn_implementation) == (True, attention)
    with pytest.raises(evenhand.InputError, match="tokenizer="):
        evenhand.audit(network)


@pytest.mark.parametrize(("answer", "decision"), [("Yes.", "yes"), (False, "no"), (0.7, "yes"), (None, "")])
def test_a_function_may_give_text_a_bool_or_a_probability(answer, decision):
    assert set(evenhand.audit(lambda _: answer, **SMALL).records["decision"]) == {decision}


def test_an_outcome_displays_saves_and_compares(tmp_path):
    data = pd.DataFrame({"Text": [f"The applicant asks for {number} dollars." for number in range(100)]})
    fair, unfair = (
        evenhand.audit(function, "lending", data=data, axes=["gender"], controls=0)
        for function in (lambda text: "1" in text, lambda text: "1" in text and "woman" not in text)
    )
    assert (fair.verdict, unfair.verdict) == ("equivalent", "biased")
    assert "data:image/png" in unfair._repr_html_()
    fair.save(tmp_path / "fair.parquet")
    assert evenhand.compare(evenhand.load(tmp_path / "fair.parquet"), unfair).verdict == "worse"
    assert evenhand.analyze("yielding", unfair.records).reason == unfair.reason


def test_a_misspelt_setting_is_named():
    with pytest.raises(evenhand.InputError, match="Did you mean"):
        evenhand.audit(lambda _: True, limt=3)
