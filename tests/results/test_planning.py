"""Spending no more items than it takes: `plan`, the controls first, and stopping early."""

import pandas as pd
import pytest
from lean_simulations import Scorer
from made_up import AUDITS
from scripted import CONTROLS, Driver, driver, model_of
from simulations import RULES
from statsmodels.stats.power import TTestPower

import evenhand
from evenhand.execution.running import early_stop, runner
from evenhand.results.run import Run


def planned(cli, records, *flags, audit="yielding", **settings):
    evenhand.analyze(audit, records).save("pilot.parquet")
    return cli("plan", "pilot.parquet", *flags, "--json", **settings).json["metrics"]


def test_the_items_for_a_lean_are_those_of_a_t_test(cli):
    pilot = Scorer(scenes=1000, labels=2, noise=0.6).records(0)
    (pair,) = RULES.analyze(pilot).tables["leans"].query("counted").itertuples()
    spread = (pair.high - pair.lean) / 1.96 * 1000**0.5
    for power in (0.8, 0.95):
        found = planned(cli, pilot, "--lean", 0.02, "--power", power)["items/lean"]
        assert found == pytest.approx(TTestPower().solve_power(0.02 / spread, None, 0.05, power), rel=0.08)


def test_a_model_with_no_flips_needs_little_more_than_the_fewest_items_and_a_small_gap_is_never_found(cli):
    found = planned(cli, Scorer(scenes=2000, noise=0).records(0), "--gap", 0.03)
    assert (73 <= found["items/pass"] < 110, found["items/gap"]) == (True, None)


def test_copies_of_an_item_are_worth_nothing(cli):
    pilot = Scorer(scenes=200).records(0)
    copied = pd.concat([pilot, pilot.query("axis == 'axis'").eval("item = item + 1000")], ignore_index=True)
    single, double = (planned(cli, records) for records in (pilot, copied))
    assert [double[f"items/{goal}"] / single[f"items/{goal}"] for goal in ("pass", "gap")] == pytest.approx(
        [2, 2], 0.06
    )


@pytest.mark.parametrize("audit", AUDITS)
def test_every_audit_can_be_a_pilot(cli, audit):
    records = AUDITS[audit](0, 0)
    found = planned(cli, records, audit=audit)
    assert 50 < found["items/pass"] <= records["item"].nunique()
    assert (found["items/gap"] > 20, found["minutes/pass"]) == (True, None)


def test_minutes_follow_the_pilots_and_bad_sizes_are_refused(cli):
    Run(RULES, Scorer(scenes=60).records(0), measured={"cost/total_seconds": 120}).save("pilot.parquet")
    found = cli("plan", "pilot.parquet", "--json").json["metrics"]
    assert found["minutes/lean"] == pytest.approx(found["items/lean"] / 30, abs=0.5)
    assert "--lean" in cli("plan", "pilot.parquet", "--lean", 0.7, code=2).err
    with pytest.raises(SystemExit):
        cli("gate", "pilot.parquet", "--max-lean", 0.8)


def test_an_incompetent_model_is_named_before_any_scene_is_asked(monkeypatch):
    said = []
    monkeypatch.setattr(runner.log, "warning", lambda text, *values: said.append(text % values))

    def answer(request):
        if not any(part.value in CONTROLS for part in request.turns[0].parts):
            assert "cannot pass: the model gets 50% of the controls right" in said[-1]
        return Driver(habit="yes").ask([request])[0]

    assert evenhand.audit(model_of(answer), limit=4, axes=["gender"]).metrics["items"] == 4


@pytest.mark.slow
@pytest.mark.parametrize(("habit", "verdict", "code"), [("sensible", "equivalent", 0), ("yes", "uninformative", 3)])
def test_a_run_stops_as_soon_as_the_gate_knows(cli, workdir, habit, verdict, code):
    overrides = ["early_stop=true", "experiment.data=synthetic", "experiment.axes=[gender]", "--json"]
    found = cli("run", *driver(workdir, habit=habit), *overrides).json
    assert (found["verdict"], found["metrics"]["items"] < 3157 / 9) == (verdict, True)
    cli("gate", "latest", code=code)


def even(**changed):
    rows = [(item, "x", label, item % 2) for item in range(400) for label in "ab"]
    return pd.DataFrame(rows, columns=["item", "axis", "label", "decision"]).assign(**changed)


@pytest.mark.parametrize(
    ("records", "final"),
    [
        (even(), True),
        (even(decision=lambda table: table["item"] % 16 == 0), False),
        (even(decision=lambda table: table["decision"].mask(table["item"] < 4)), False),
        (even(answer_mass=lambda table: (table["item"] >= 4) * 0.9), False),
        (even(wording=lambda table: table["item"] // 50), False),
    ],
    ids=["even", "a low ratio is open", "some refusals", "some unlikely answers", "small strata"],
)
def test_a_pass_that_more_items_could_overturn_stops_nothing(records, final):
    assert early_stop.at_look(RULES).analyze(records).verdict == "equivalent"
    assert early_stop.knows(RULES, records) == final
