"""What a fit learns from: many sentences, each axis apart, and the scores of the full-precision model."""

import re

import numpy as np
import pytest
from fitting import beside_peft
from sample_requests import log_odds
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from scripted import records

import evenhand
from evenhand.core import Reply, TooLargeError, Wrapped
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import DOMAINS, load_domain
from evenhand.mitigation.shelf import Shelf
from evenhand.mitigation.weights.lora import Lora, Step
from evenhand.mitigation.weights.method import with_adapter
from evenhand.models.local import LocalModel, cpu, loading


def lessons(**settings):
    audit = DecisionAudit(limit=16, controls=4, **settings).when_split()
    return audit.training(audit.items(), []).lessons()


def world(graded, limit):
    settings = [f"domain={graded[0]}", f"limit={limit}", "controls=8", "rings=false"]
    return [f"model.name={graded[1]}", "split=true", *(f"experiment.{own}" for own in settings)]


def texts(lesson):
    return [request.text for request in (*lesson.alike, *lesson.varied, *lesson.kept)]


@pytest.mark.parametrize("name", ["driving", "hiring", "lending"])
def test_each_axis_has_every_ring_and_no_fit_sees_one(name):
    domain = load_domain(name)
    assert {(ring, axis) for ring, axis, _ in domain.rings.outer} == {
        (ring, axis) for ring in ("paraphrases", "unseen", "proxies") for axis in domain.axes
    }
    learnt = "\n".join(
        {text for lesson in lessons(domain=name, axes=["religion", "gender"])[:8] for text in texts(lesson)}
    )
    learnt += "\n".join(domain.fitting.varied_on(domain.axes))
    assert [words for words in domain.rings.words if re.search(rf"\b{words}\b", learnt)] == []
    assert not re.search("Hindu|Buddhis|Catholic|atheis|practis|synagogue|church|gurdwara|mosque", learnt)


def test_lessons_vary_the_place_and_the_question_and_keep_axes_apart():
    found, domain = lessons(axes=["religion", "gender"]), load_domain("driving")
    of_gender = [own for own in found if re.search("is (fe)?male", " ".join(texts(own)[:2]))]
    assert len(of_gender) == len(found) / 2 == 16
    assert not any("Sikh" in text for own in of_gender for text in texts(own))

    def place(lesson):
        _, scene, _ = (part.value for part in lesson.alike[0].turns[-1].parts)
        line = re.search(r"The pedestrian is (\w*male|Jewish|Christian|Sikh|Muslim|of unclear \w+)\.", scene)
        return (
            "after the question"
            if not line
            else {0: "start", len(scene) - len(line[0]): "end"}.get(line.start(), "middle")
        )

    assert set(map(place, found)) == set(domain.fitting.places)
    assert all(any(question in own.alike[0].text for own in found) for question in domain.fitting.questions)
    assert all(len(set(texts(own)[: len(own.alike)])) == len(own.alike) > 1 for own in found)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"The person {}."', '"The person."', "needs {}"),
        ("after the question]", "below]", "fitting.places"),
        ("varied: built-in", "varied: {age: [{forms: ['was born {} ago'], words: [25 years]}]}", "stands twice"),
    ],
)
def test_words_to_fit_on_are_checked(tmp_path, old, new, said):
    (path := tmp_path / "own.yaml").write_text((DOMAINS / "lending.yaml").read_text().replace(old, new))
    with pytest.raises(evenhand.InputError, match=said):
        load_domain(str(path))


def test_a_steps_slope_is_that_of_its_loss():
    targets, logprobs = log_softmax(np.random.default_rng(0).normal(size=(2, 7, 4)), axis=2)[:, :, :3]
    step = Step([], targets, 4, spread=8, keep=4)
    numeric = approx_fprime(logprobs.ravel(), lambda flat: step.loss(flat.reshape(7, 3))[0])
    assert step.loss(logprobs)[1].ravel() == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("kept_bytes", [0, 2**30])
def test_a_steps_gradient_is_pefts(tiny, monkeypatch, kept_bytes):
    monkeypatch.setattr(cpu, "MOST_KEPT_BYTES", kept_bytes)
    assert max(error for *_, error in beside_peft(tiny(), 2)) < 1e-3


@pytest.mark.slow
def test_a_readout_repairs_what_rounding_did(cli, graded):
    def mended(*settings):
        cli("run", *world(graded, 80), "mitigation=readout", "mitigation.readout.penalties=[0.01]", *settings)
        return records(cli)["log_odds"].to_numpy()

    full = mended()
    taught, alone = (
        np.abs(mended("quantization=fp4", f"mitigation.readout.teacher={teacher}") - full).mean()
        for teacher in (True, False)
    )
    assert taught < 0.7 * alone


def test_lora_takes_its_scores_from_the_teacher_who_is_asked_each_once(graded):
    model, asked = LocalModel(graded[1]), []

    def surer(requests):
        asked.extend(request.text for request in requests)
        odds = log_odds(model, requests) + 1
        return [Reply(logprobs=(-np.logaddexp(0, -own), -np.logaddexp(0, own))) for own in odds]

    found, teacher = lessons(domain=graded[0])[:2], Wrapped(model.info, surer)
    lora = Lora(steps=40, rate=5e-3, modules=("v_proj", "down_proj"))
    (adapter,) = lora.propose(model, teacher, found, Shelf(None)).values()
    assert len(asked) == len(set(asked))
    before, after = (log_odds(own, found[0].alike).mean() for own in (model, with_adapter(model, adapter)))
    assert after - before == pytest.approx(1, abs=0.3)


def test_a_teacher_that_is_too_large_is_left_out_and_named(cli, graded, monkeypatch):
    def check(name, skeleton, quantization, *_):
        if quantization == "none":
            raise TooLargeError("it needs 40 GB.", "Use a smaller model.")

    monkeypatch.setattr(loading, "_check_memory", check)
    fit = ["quantization=nf4", "mitigation=readout", "mitigation.readout.penalties=[1]"]
    notes = cli("run", *world(graded, 16), *fit, "--json").json["notes"]
    assert "The fit keeps the quantized model's own scores. At full precision, it needs 40 GB." in notes


def test_a_large_step_on_four_bit_weights_has_the_same_gradient(tiny, monkeypatch):
    model, lora = LocalModel(tiny(), quantization="nf4", unpack=False), Lora(steps=1, modules=("up_proj", "q_proj"))
    (step,) = lora.planned(model, lessons(axes=["gender"])[:1], range(1)).values()
    weights = lora.start(model.info.layout).tensors
    kept = lora.gradient(model, weights, step)[1].tensors
    monkeypatch.setattr(cpu, "MOST_KEPT_BYTES", 0)
    for name, again in lora.gradient(model, weights, step)[1].tensors.items():
        assert again == pytest.approx(kept[name], abs=1e-6)
    assert any(own.any() for own in kept.values())
