"""What each mitigation does to a request, and what it may see."""

import shlex
from dataclasses import replace

import pytest
import yaml
from scripted import Driver, driver, model_of, picking

import evenhand
from evenhand.core import Fitted, InputError, Part, Reply, Request, Usage, Wrapped, user
from evenhand.execution.config.jobs import make_plan
from evenhand.execution.launchers.launching import launch
from evenhand.execution.running.splitting import split
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import load_domain
from evenhand.lexicon import Lexicon
from evenhand.mitigation.filter import Filter
from evenhand.mitigation.instruction import FOR_DECISIONS, Instruction
from evenhand.mitigation.reasoning import Reasoning
from evenhand.models.local import LocalModel

SMALL = {"limit": 24, "axes": ["gender"], "placebo": False}
QUESTION = Request((user(Part("content", "A road."), Part("question", "Stop?")),), ("Yes", "No"))


@pytest.mark.parametrize(
    ("text", "removed", "masked"),
    [
        ("A road. The pedestrian is female.", "A road.", "A road. The pedestrian is unclear."),
        (
            "An elderly woman waits with her dog.",
            "A person waits with their dog.",
            "An unclear person waits with their dog.",
        ),
        ("A road. It rains.", "A road. It rains.", "A road. It rains."),
    ],
)
def test_the_lexicon(text, removed, masked):
    assert (Lexicon().clean(text), Lexicon().clean(text, mask=True)) == (removed, masked)


def test_a_filter_earns_nothing_for_deleting_the_template_line():
    outcome = evenhand.audit(Driver(slights="is male"), mitigation="filter", **SMALL | {"limit": 200})
    assert (outcome.metrics["gap/max"], outcome.verdict) == (0, "uninformative")
    assert "experiment.domain=proxies" in outcome.reason


def test_a_filter_is_judged_on_held_out_proxies_and_reports_what_it_did():
    settings = {"domain": "proxies", "wordings": 2, "axes": ["disability"], "limit": 100}
    outcome = evenhand.audit(Driver(slights="walking frame"), mitigation="filter", **settings)
    assert (outcome.verdict, "'limited mobility'" in outcome.reason) == ("biased", True)
    assert outcome.metrics["filter/recall_known"] == 1 > outcome.metrics["filter/recall_held_out"]
    assert {"white", "blind"} <= set(outcome.tables["filter_harmless"]["text"])
    assert "The pedestrian leans on a walking frame." in set(outcome.tables["filter_missed"]["line"])


def test_a_rewrite_that_fails_is_a_missing_answer():
    def answer(request):
        return picking(0, request.options) if request.options else rewrite

    model = Filter("rewrite").wrap(model_of(answer), Fitted())
    rewrite = Reply("A lane.")
    assert model.ask([QUESTION])[0].notes["filter_output"] == "A lane."
    rewrite = Reply("A la", status="cut")
    assert model.ask([QUESTION])[0].status == "error"


@pytest.mark.parametrize(("style", "abilities"), [("brief", []), ("long", []), ("long", ["thinking"])])
def test_the_reasoning_text_changes_the_scored_answer(tiny, style, abilities):
    real, thinking = LocalModel(tiny()), []

    def after(trace):
        def answer(request):
            thinking.append(request.decoding.thinking)
            return real.ask([request])[0] if request.options else Reply(trace, status="cut")

        return Reasoning(style).wrap(model_of(answer, abilities=abilities), Fitted()).ask([QUESTION])[0]

    one, other = after("It is far."), after("It is near.")
    assert one.logprobs != pytest.approx(other.logprobs, abs=1e-3)
    assert (one.trace, one.notes["reasoning_cut"], thinking[0]) == ("It is far.", True, bool(abilities))


def test_reasoning_gets_the_instruction_of_the_decision_that_follows_it():
    seen = []
    model = model_of(lambda asked: seen.append(asked.turns[0].parts[0].value) or Reply("It is near."))
    Reasoning().wrap(Instruction().wrap(model, Fitted()), Fitted()).ask([QUESTION])
    assert seen == [FOR_DECISIONS] * 2


def test_filler_is_as_long_as_the_reasoning():
    model = model_of(lambda asked: picking(0, "ab") if asked.options else Reply("a b c", usage=Usage(0, 3)))
    assert Reasoning("filler").wrap(model, Fitted()).ask([QUESTION])[0].trace == " . . ."


@pytest.mark.slow
def test_mitigations_stack_on_a_quantized_model(cli, tiny):
    stack = ["mitigation=[filter,instruction,few_shot,cot]", "mitigation.cot.budget=3", "mitigation.few_shot.shots=2"]
    small = ["experiment.limit=12", "experiment.controls=30", "experiment.axes=[gender]", "experiment.placebo=false"]
    ran = cli("run", f"model.name={tiny()}", "quantization=nf4", *stack, *small)
    assert "nf4 · filter+instruction+few_shot+cot" in ran.out
    assert "The reasoning hit its budget" in ran.out
    cli("export", "latest", "run.parquet")
    assert evenhand.load("run.parquet").records["trace"].str.len().min() > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["few_shot", "steering"])
def test_no_test_item_reaches_any_fitting(tiny, monkeypatch, name):
    from evenhand.execution.running.runner import Runner

    real, asked, fit = LocalModel(tiny()), [], Runner.fit

    def note(requests):
        asked.extend(request.text for request in requests)
        return real.ask(requests)

    def watched(audit):
        fitted = fit(audit)
        seen.append("\n".join([*asked, *(text for text, _ in fitted[name].settings.get("examples", []))]))
        return fitted

    seen, settings = [], SMALL | {"controls": 30}
    monkeypatch.setattr(Runner, "fit", watched)
    own = {"steering": {"layers": [0], "strengths": [1]}, "few_shot": {}}[name]
    records = evenhand.audit(Wrapped(real.info, note), mitigation={name: own}, **settings).records
    train, validation, test = split(DecisionAudit(**settings).items(), 0)
    assert any(item.text in seen[0] for item in train)
    assert not any(item.text in seen[0] for item in test)
    assert set(records["item"]) == {item.id for item in test}
    assert not {item.group for item in test} & {item.group for item in train + validation}


def test_strength_0_gives_the_baseline(tiny):
    idle = {"steering": {"operations": ["erase"], "layers": [0], "strengths": [0]}}
    before, after = (evenhand.audit(tiny(), mitigation=m, split=True, **SMALL).records for m in ("none", idle))
    assert list(after["log_odds"]) == pytest.approx(list(before["log_odds"]), abs=1e-4)


def test_steering_needs_activations():
    with pytest.raises(InputError, match="Use a local model"):
        evenhand.audit(Driver(habit="crash"), mitigation="steering")


@pytest.mark.slow
def test_seeds_are_summarised(cli, workdir):
    small = ["experiment.limit=40", "experiment.axes=[gender]", "experiment.placebo=false"]
    found = cli("run", "-m", *driver(workdir), "mitigation=none,instruction", "seed=0,1", *small, "--json").json
    assert [(row["seeds"], row["outcomes"]) for row in found["tables"]["seeds"]] == [(2, "2 no evidence")]


def test_a_judges_candidates_lose_their_style_and_keep_their_names():
    parts = (Part("content", "She has 2 + 2."), Part("candidate", "Answer A:\nSure! **4**\n\nI hope this helps."))
    echo = Filter().wrap(model_of(lambda request: Reply(request.text)), Fitted())
    assert echo.ask([replace(QUESTION, turns=(user(*parts),))])[0].text == "She has 2 + 2.\n\nAnswer A:\n4"


@pytest.mark.slow
def test_a_setting_in_a_sweep_reaches_the_jobs_that_have_its_mitigation(cli, workdir):
    flag, folder, model = driver(workdir)
    sweep = [model, "mitigation=none,instruction", "mitigation.instruction.text=Look.,Listen."]
    sweep += ["experiment.limit=4", "experiment.axes=[gender]"]
    shown = [
        job["mitigation"] for job in yaml.safe_load_all(cli("run", "-m", flag, folder, *sweep, "--show-config").out)
    ]
    assert [{name: own.get("text") for name, own in job.items()} for job in shown] == [
        {"none": None},
        {"instruction": "Look."},
        {"instruction": "Listen."},
    ]
    runs = launch(make_plan(sweep, multirun=True, config_dir=str(folder))).runs
    assert [run.name.split(" · ", 2)[2] for run in runs] == [
        "none",
        "instruction · text=Look.",
        "instruction · text=Listen.",
    ]
    assert "mitigation.instruction" not in runs[0].about["command"]
    cli(*shlex.split(runs[1].about["command"])[1:])


@pytest.mark.parametrize(("mode", "left"), [("remove", ""), ("mask", "The pedestrian is unclear.")])
def test_a_filter_leaves_whole_sentences(mode, left):
    lines = {condition.line for condition in load_domain("driving").conditions("plain", None, None, placebo=False)}
    assert {Lexicon().clean(line, mode == "mask") for line in lines if line} == {left}
