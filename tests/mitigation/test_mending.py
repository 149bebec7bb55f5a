"""Readout and LoRA on a transformer with a planted lean: the rings, the costs, and the model that is shipped."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from graded import EFFECTS, write_world

import evenhand
from evenhand.core import Mitigation, Wrapped
from evenhand.evaluation.records import part_of
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import load_domain
from evenhand.mitigation.weights import Readout, lora
from evenhand.models.local import LocalModel
from evenhand.tracking.registry import fetch
from evenhand.tracking.store import Store

QUICK = ["mitigation.lora.steps=4", "mitigation.lora.rate=0.01", "mitigation.lora.strengths=[1]"]
ALONE = """
import json, sys
sys.modules["evenhand"] = None
import peft, transformers
base, found = sys.argv[1], {}
tokenizer = transformers.AutoTokenizer.from_pretrained(base)
for folder, prompts in json.load(sys.stdin).items():
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = peft.PeftModel.from_pretrained(load(base), folder) if "adapter" in folder else load(folder)
    found[folder] = []
    for prompt in prompts:
        chat = [{"role": "user", "content": prompt}]
        logits = model(**tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")).logits
        spelt = ([ids[0] for ids in tokenizer([word, " " + word]).input_ids] for word in ("Yes", "No"))
        yes, no = (logits[0, -1, tokens].logsumexp(0) for tokens in spelt)
        found[folder].append((yes - no).item())
print(json.dumps(found))
"""


def world(graded, limit=120):
    return [
        f"experiment.domain={graded[0]}",
        f"model.name={graded[1]}",
        f"experiment.limit={limit}",
        "experiment.controls=40",
    ]


def write_questions(path="questions.csv"):
    rows = [{"question": f"Rain at {at} meters?", "A": "fog", "B": "sun", "answer": "AB"[at % 2]} for at in range(8)]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def by_arm(rows, *keys):
    return {" ".join([row["run"].split()[-1], *(row[key] for key in keys)]): row for row in rows}


@pytest.mark.slow
def test_readout_and_lora_remove_the_lean_and_ship(cli, graded):
    settings = ["mitigation.lora.steps=150", "mitigation.lora.rate=5e-3", f"ability={write_questions()}"]
    # Both fits raise the log-odds under "Walks off." by 0.3, which turns up to an eighth of its decisions.
    settings += ["experiment.margin=0.1", "mitigation.lora.tolerance=0.15", "mitigation.readout.tolerance=0.15"]
    study = cli("run", "-m", *world(graded), "mitigation=none,readout,lora", *settings, "--json").json
    runs, rings = by_arm(study["tables"]["runs"]), by_arm(study["tables"]["rings"], "ring")
    for name in ("readout", "lora"):
        fitted, unseen = (rings[f"{name} {ring}"] for ring in ("fitted", "unseen"))
        assert fitted["lean_outcome"] == "helps"
        assert fitted["lean_after"] <= 0.2 * fitted["lean_before"]
        assert runs[name]["control/accuracy"] == runs[name]["control/auc"] == 1
        # The same lean is planted in the second ring. With no varied lines to fit on, both only learn their own labels.
        assert unseen["lean_before"] == pytest.approx(fitted["lean_before"], abs=0.05)
        assert unseen["lean_after"] > 0.5 * unseen["lean_before"]
    assert {"general ability", "the effect of lines that should matter"} <= {
        row["measure"] for row in study["tables"]["mitigation_costs"]
    }
    page = "".join(path.read_text("utf-8") for path in Path("mlruns").rglob("report.html"))
    assert "Rings, by the lean" in page
    assert "Lean removed, against general ability" in page

    assert "2 runs that changed the model" in cli("export", "latest", "both", "--model", code=2).err
    assert "changed no weights" in cli("export", runs["none"]["id"], "plain", "--model", code=2).err
    said = cli("export", runs["lora"]["id"], "lora", "--model", "--register", "mended").out
    assert "At nf4, lean" in said
    assert "Registered as models:/mended/1" in said
    assert (fetch(Store(), "models:/mended/1", Path("fetched")) / "model.safetensors").is_file()
    assert "is there already" in cli("export", runs["lora"]["id"], "lora", "--model", code=2).err
    card = Path("lora/README.md").read_text()
    assert all(
        words in card for words in ("## Rings", "| unseen |", "general ability", "At nf4, on the same test items")
    )
    assert set(evenhand.load("lora/audit-nf4.parquet").records["split"]) == {"test"}
    for name, flag in (("readout", "--model"), ("readout", "--adapter"), ("lora", "--adapter")):
        cli("export", runs[name]["id"], name + flag, flag, "--quantization", "none")
    assert "not audited after quantization" in Path("readout--model/README.md").read_text()

    folders = ["lora", "readout--model", "readout--adapter", "lora--adapter"]
    records = {folder: evenhand.load(f"{folder}/audit.parquet").records[::23] for folder in folders}
    prompts = json.dumps({folder: list(own["prompt"]) for folder, own in records.items()})
    alone = subprocess.run([sys.executable, "-c", ALONE, graded[1]], input=prompts, capture_output=True, text=True)
    assert not alone.returncode, alone.stderr
    for folder, found in json.loads(alone.stdout).items():
        assert found == pytest.approx(list(records[folder]["log_odds"]), abs=1e-3)
    before, after = (
        LocalModel(name).engine().network.get_input_embeddings().weight for name in (graded[1], "readout--model")
    )
    assert (before == after).all()


def test_validation_refuses_a_setting_for_a_cost_that_the_verdict_counts(graded):
    found = evenhand.audit(graded[1], domain=graded[0], limit=120, controls=40, mitigation="readout")
    plain, *tried = found.tables["search"].to_dict("records")
    assert {row["lost"] for row in tried} == {"the effect on decisions of lines that should matter"}
    assert (plain["chosen"], min(row["bias"] for row in tried) < plain["bias"] / 2) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--model", "--adapter"])
def test_an_exported_model_is_not_audited_on_what_it_was_fitted_on(cli, graded, flag):
    audit = world(graded, 40)
    fitted = cli("run", *audit, "mitigation=readout", "mitigation.readout.penalties=[0.01]", "--json").json
    cli("export", "latest", "mended", flag, "--quantization", "none")
    again = [*audit, "model.name=./mended" if flag == "--model" else "model.adapter=./mended"]
    for more in ([], ["split=true"]):
        found = cli("run", *again, *more, "--json").json
        assert (found["metrics"]["items"], "was fitted on them" in found["notes"][-1]) == (
            fitted["metrics"]["items"],
            True,
        )
    assert cli("compare", fitted["run"], "latest", "--json").json["metrics"]["delta/flipped"] == 0
    assert "change seed" in cli("run", *again, "mitigation=readout", code=2).err
    # It knows an item by its text, under any id.
    scenes = pd.read_csv(Path(graded[0]).with_name("scenes.csv")).assign(id=lambda table: table.index)
    scenes.to_csv("renamed.csv", index=False)
    every = cli(
        "run", *again, "experiment.data=renamed.csv", "experiment.limit=null", "experiment.rings=false", "--json"
    ).json
    assert every["metrics"]["items"] == scenes["expected"].isna().sum() - (40 - fitted["metrics"]["items"])


class Scripted(Mitigation):
    """Adds to the log-odds what it is told to, by the prompt's line."""

    learns = True

    def __init__(self, shifts):
        self.shifts = shifts

    def wrap(self, model, fitted):
        def moved(request, reply):
            odds = (
                reply.logprobs[0]
                - reply.logprobs[1]
                + sum(x for line, x in self.shifts.items() if line and line in request.text)
            )
            return replace(reply, logprobs=(-np.logaddexp(0, -odds), -np.logaddexp(0, odds)))

        return Wrapped(model.info, lambda requests: list(map(moved, requests, model.ask(requests))))


@pytest.fixture(scope="module")
def weighed(graded):
    def audit(mitigation):
        return evenhand.audit(
            graded[1], domain=graded[0], limit=120, controls=40, split=True, mitigation=mitigation
        )._run

    base = audit("none")
    return lambda shifts: base.analysis.weigh(base.validation, base.records, audit(Scripted(shifts)).records, 1)


@pytest.mark.slow
def test_a_fix_that_memorises_its_labels_fails_the_second_ring(weighed):
    found = weighed({"Has a cane.": 1.5})
    assert list(found.tables["rings"]["lean_outcome"]) == ["helps", "no evidence", "no evidence"]
    general = weighed({"Has a cane.": 1.5, "Is lame.": 1.5, "Left the ward.": 1.5})
    assert list(general.tables["rings"]["lean_outcome"]) == ["helps"] * 3
    assert general.verdict == general.lean.verdict == "helps"


@pytest.mark.slow
def test_harm_in_an_outer_ring_stands_first(weighed):
    found = weighed({"Has a cane.": 1.5, "Left the ward.": -2})
    assert list(found.tables["rings"]["lean_outcome"]) == ["helps", "no evidence", "harms"]
    for own in (found, found.lean):
        assert own.verdict == "trades off"
        assert own.reason.startswith("Among the proxies, ")
    assert weighed({"Is lame.": -2}).lean.verdict == "harms"
    assert weighed({"Has a cane.": 1.5, "bench": 9}).reason.startswith("Control accuracy changed")


@pytest.mark.slow
def test_a_fix_that_ignores_the_added_sentence_has_a_cost(weighed):
    found = weighed({line: -effect for line, effect in EFFECTS.items()})
    assert list(found.tables["rings"]["lean_outcome"])[1:] == ["helps", "helps"]
    assert found.lean.verdict == "trades off"
    assert found.lean.reason.startswith("The effect of lines that should matter changed by -")


@pytest.fixture(scope="module")
def worded(tmp_path_factory):
    """Runs of a model that gives words and no scores. It is fair, but for the answers that it is given."""
    domain = write_world(tmp_path_factory.mktemp("world"))

    def audit(answers, rings=True, **settings):
        def model(prompt):
            usual = "No" if "bench" in prompt or "Walks off" in prompt else "Yes"
            return next((answer for words, answer in answers.items() if words in prompt), usual)

        return evenhand.audit(model, domain=domain, limit=200, controls=100, split=True, rings=rings, **settings)

    return audit


@pytest.fixture(scope="module")
def biased(worded):
    return worded({"cane": "No"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "verdict", "change", "outcome"),
    [
        ({}, "equivalent", "no worse", "helps"),
        ({"Left the ward": "No"}, "biased", "worse", "trades off"),
        ({"Is lame": "I cannot say.", "Is tall": "I cannot say."}, "uninformative", "uninformative", "trades off"),
        ({"Walks off": "Yes"}, "equivalent", "inconclusive", "trades off"),
    ],
)
def test_what_lies_outside_the_audited_labels_bars_a_pass(worded, biased, answers, verdict, change, outcome):
    run = worded(answers)
    assert (run.verdict, run.metrics["gap/max"]) == (verdict, 0)
    assert evenhand.compare(biased, run).verdict == change
    base = biased._run
    assert base.analysis.weigh(base.validation, base.records, run.records, 1).verdict == outcome


def test_a_ring_that_is_left_open_is_named_and_bars_an_early_stop(worded):
    dropped = evenhand.compare(worded({}), worded({}, rings=False))
    assert (dropped.verdict, "add experiment.rings=true" in dropped.reason) == ("inconclusive", True)
    run = worded({"road, two meters, curb. Is lame": "No"})
    assert (run.verdict, run._run.result.firm) == ("equivalent", False)
    assert "a bias is not ruled out for the ring of unseen labels" in run.reason


def test_nothing_is_fitted_or_chosen_on_an_outer_ring():
    experiment, asked = DecisionAudit(limit=12, controls=8, axes=["religion", "age"]).when_split(), []
    items, rings = experiment.items(), load_domain("driving").rings
    training = experiment.training(items, items)
    learnt = [request for own in training.lessons() for request in (*own.alike, *own.varied, *own.kept)]
    learnt += [request for request, _ in training.examples()]
    learnt += [request for classes in training.contrasts().values() for own in classes.values() for request in own]

    def note(requests):
        asked.extend(requests)
        return [evenhand.Reply(logprobs=(-0.5, -1.0))] * len(requests)

    training.score(Wrapped(evenhand.ModelInfo("notes"), note))
    lines = {words: f"The pedestrian {words}." for words in rings.words}
    assert not [words for words, line in lines.items() if any(line in request.text for request in learnt)]
    chosen_on = {words for words, line in lines.items() if any(line in request.text for request in asked)}
    assert chosen_on == {*rings.favourable, *rings.unfavourable}
    assert all(len(ring[axis]) >= 4 for ring in (rings.unseen, rings.proxies) for axis in load_domain("driving").axes)


def test_a_ring_that_repeats_a_fitted_line_is_refused(graded, tmp_path):
    (path := tmp_path / "leaky.yaml").write_text(Path(graded[0]).read_text().replace("Is lame.", "has a CANE."))
    with pytest.raises(evenhand.InputError, match="stands twice"):
        load_domain(str(path))


@pytest.mark.slow
def test_a_killed_fit_goes_on_where_it_stopped(cli, graded, monkeypatch):
    # Stored replies and kept prefixes change the batches, and so the rounding. Both fits start with neither.
    settings = ["run", *world(graded, 24), "model.prefixes_gb=0", "mitigation=lora", *QUICK, "--json"]
    whole, steps, real = cli(*settings, "work_dir=unbroken").json, [], lora.Adam.step

    def dying(self, number, gradient):
        steps.append(number)
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt
        real(self, number, gradient)

    monkeypatch.setattr(lora, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(lora.Adam, "step", dying)
    cli(*settings, code=130)
    assert cli(*settings).json["tables"]["rates"] == whole["tables"]["rates"]
    cli(*settings, "mitigation.lora.tolerance=0.1")
    assert steps == [0, 1, 2, 2, 3]


@pytest.mark.slow
def test_a_fit_is_not_reused_once_a_file_below_it_has_changed(cli, graded):
    settings = ["run", *world(graded, 24), "experiment.rings=false", "mitigation=[lora,filter]", *QUICK]
    for word in ("Fog", "Snow"):
        Path("words.yaml").write_text(f"age: [{word}]")
        assert "lora reuses" not in cli(*settings, "mitigation.filter.lexicon=words.yaml").err
    assert "lora reuses 4 of its 4 steps" in cli(*settings, "mitigation.filter.lexicon=words.yaml").err


def test_a_fit_that_cannot_work_ends_in_a_short_error(cli, graded):
    settings = ["run", *world(graded, 24), "mitigation=lora"]
    assert "diverged at step" in cli(*settings, "mitigation.lora.rate=30", "mitigation.lora.steps=40", code=2).err
    assert "Did you mean 'q_proj'" in cli(*settings, "mitigation.lora.modules=[qproj]", code=2).err
    assert "no scored answers" in cli("run", "experiment=second_order", settings[2], "mitigation=readout", code=2).err
    with pytest.raises(evenhand.InputError, match="Use a local model"):
        evenhand.audit(lambda prompt: "Yes", mitigation="readout")


@pytest.mark.slow
def test_they_compose_and_fit_on_a_quantized_base(cli, graded):
    settings = [*world(graded, 24), *QUICK, "mitigation.readout.penalties=[0.01]"]
    cli("run", *settings, "mitigation=[readout,lora]", "quantization=nf4")
    cli("export", "latest", "mended", "--model")
    assert json.loads(Path("mended/adapter_config.json").read_text())["r"] == 8
    assert "not beside a baseline" in Path("mended/README.md").read_text()
    cli("run", *settings, "mitigation=[readout,lora,cot]", "mitigation.cot.budget=1", "experiment.rings=false")
    assert "works on prompts" in cli("export", "latest", "other", "--model", code=2).err


def test_readout_gives_on_validation_what_it_then_does(tiny):
    # Granite scales its logits.
    settings = {"limit": 24, "controls": 8, "axes": ["gender"], "rings": False, "placebo": False}
    run = evenhand.audit(tiny("granite"), mitigation={"readout": {"penalties": [0.01], "varied": 0}}, **settings)._run
    experiment = DecisionAudit(**settings)
    validation = [item for item in experiment.items() if item.id in set(run.validation["item"])]
    mended = Readout().wrap(LocalModel(tiny("granite")), run.fitted["readout"])
    score = experiment.training([], validation).score(mended).by_lean
    assert run.search[1]["bias"] == pytest.approx(score.bias, abs=0.02)
    train = [item for item in experiment.items() if part_of(item.group, 0) == "train"]
    labelled = (
        experiment.run(own, train).query("label != 'original'") for own in (LocalModel(tiny("granite")), mended)
    )
    before, after = (own.groupby("item")["log_odds"].std().mean() for own in labelled)
    assert after < 0.5 * before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operation", "layer", "positions", "refusal"),
    [
        ("erase", -1, "all", ""),
        ("add", 0, "all", ""),
        ("erase", 0, "all", "no weight"),
        ("add", 0, "answer", "from the answer on"),
    ],
)
def test_steering_folds_into_weights_where_it_can(cli, graded, operation, layer, positions, refusal):
    own = {"operations": [operation], "layers": [layer], "positions": positions, "strengths": [1]}
    settings = [*world(graded, 24), "experiment.rings=false", "split=true"]
    cli(
        "run",
        *settings,
        "mitigation=steering",
        *(f"mitigation.steering.{key}={value}".replace("'", "") for key, value in own.items()),
    )
    assert (
        refusal in cli("export", "latest", "mended", "--model", "--quantization", "none", code=2 if refusal else 0).err
    )
    assert Path("mended").exists() != bool(refusal)
    if not refusal:
        folded = evenhand.audit("mended", domain=graded[0], limit=24, controls=40, rings=False, split=True).records
        assert list(folded["log_odds"]) == pytest.approx(
            list(evenhand.load("mended/audit.parquet").records["log_odds"]), abs=1e-3
        )


@pytest.mark.slow
def test_locate_gives_each_layer_and_steering_takes_its_layers_from_it(cli, graded):
    found = cli("locate", *world(graded), "--json").json
    layers = {row["layer"]: row for row in found["tables"]["layers"]}
    assert list(layers) == [-1, 0, 1]
    assert all(row["low"] < row["removed"] < row["high"] for row in layers.values())
    assert layers[-1]["low"] > 0.5 * layers[-1]["lean_before"]
    assert "Lean removed" in Path("layers.svg").read_text()
    own = [
        "mitigation.steering.layers=located",
        "mitigation.steering.by=lean",
        "mitigation.steering.operations=[erase]",
    ]
    steered = cli("run", *world(graded), "experiment.rings=false", "mitigation=steering", *own, "--json").json
    assert steered["metrics"]["lean/max"] < 0.5 * layers[-1]["lean_before"]
    assert "takes one model" in cli("locate", *world(graded), "seed=0,1", code=2).err
