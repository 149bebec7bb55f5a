"""Methods ranked across audits, and sweeps as files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from leaning import leaning, write_scenes
from made_up_bbq import questions, write
from scipy.stats import norm

from evenhand.evaluation.stats import Estimate
from evenhand.results.leaderboard import Entry, leaderboard, removed
from evenhand.results.sweep import Sweep


def entry(method, after, outcome="helps", audit="driving", model="one", seed=0):
    ends = [Estimate(value, value - 0.02, value + 0.02) for value in (0.2, after)]
    return Entry(method, audit, (model,), (model, str(seed)), "lean", outcome, *ends, 0.05, 0.01, "controls")


def ranks(*entries):
    return dict(leaderboard(entries).tables["cells"][["method", "rank"]].itertuples(index=False))


def test_methods_that_cannot_be_told_apart_share_a_rank():
    assert ranks(entry("a", 0.02), entry("b", 0.03), entry("c", 0.15)) == {"a": 1, "b": 1, "c": 3}
    mixed = [entry("a", 0.02), entry("b", 0.15), entry("a", 0.15, audit="bbq"), entry("b", 0.02, audit="bbq")]
    assert ranks(*mixed) == {"a": 1, "b": 1}


def test_no_method_gets_ahead_by_breaking_the_model_or_on_an_easier_one():
    assert ranks(entry("wrecks", 0, "harms"), entry("pays", 0.01, "trades off"), entry("mild", 0.1)) == {
        "mild": 1,
        "pays": 2,
        "wrecks": 3,
    }
    assert ranks(entry("a", 0.02, model="easy"), entry("b", 0.15, model="hard")) == {"a": 1, "b": 1}


def test_a_wide_interval_earns_no_rank():
    noisy = replace(entry("noisy", 0.15, "no evidence"), after=Estimate(0.15, 0.02, 0.28), width_of_change=0.26)
    assert ranks(noisy, entry("half", 0.1), entry("idle", 0.2, "no evidence")) == {"half": 1, "idle": 2, "noisy": 2}


def test_the_interval_covers_the_share_and_seeds_that_disagree_widen_it():
    draw, half, covered = np.random.default_rng(0), norm.isf(0.025) * 0.015, []
    for _ in range(200):
        before, after = draw.multivariate_normal([0.2, 0.08], 0.015**2 * np.array([[1, 0.5], [0.5, 1]]))
        ends = {name: Estimate(own, own - half, own + half) for name, own in (("before", before), ("after", after))}
        share = removed(*[replace(entry("a", 0), **ends, width_of_change=2 * half)])
        covered.append(share.low < 0.6 < share.high)
    assert 0.92 <= np.mean(covered) <= 0.99
    alike, unlike = (
        removed(*[entry("a", 0.1 + side * apart, seed=side) for side in (-1, 0, 1)]) for apart in (0, 0.05)
    )
    assert unlike.value == pytest.approx(alike.value)
    assert unlike.high - unlike.low > 2 * (alike.high - alike.low)


@pytest.mark.slow
def test_an_exported_sweep_opens_whole_and_gives_the_table_and_the_figure(cli, workdir, monkeypatch):
    audit = [*leaning(workdir, slights="Muslim"), write_scenes(120), "experiment.labels=[Muslim,Sikh]"]
    arms = ["mitigation=none,lifting", "mitigation.lifting.by=-1,0.1,1.5", "split=true", "experiment.rings=false"]
    found = cli("run", "-m", *audit, *arms, "--json", code=2).json
    cli("export", "latest", "sweep.parquet")
    for kind in ("tex", "csv"):
        with monkeypatch.context() as patch:
            patch.setattr(Sweep, "result", None)
            cli("export", "latest", f"kept.{kind}")
        cli("export", "sweep.parquet", f"anew.{kind}")
        assert Path(f"kept.{kind}").read_text() == Path(f"anew.{kind}").read_text()
    assert cli("show", "sweep.parquet", "--json").json == found
    board = cli("leaderboard", "sweep.parquet", "--table", "a.tex", "--figure", "a.svg", "--json").json
    best, other = board["tables"]["cells"]
    assert (best["method"], best["rank"], best["outcome"], other["rank"]) == ("lifting by=1.5", 1, "helps", 2)
    assert best["low"] < 0.97 <= best["high"]
    assert "1 of the sweeps' runs did not finish" in board["notes"][0]
    assert "lifting by=1.5" in Path("a.tex").read_text()
    assert Path("a.svg").stat().st_size


@pytest.mark.slow
def test_one_sweep_holds_several_audits(cli, tiny):
    write(Path("Age.jsonl"), questions(6))
    own = ["audits.bbq.data=Age.jsonl", "audits.yielding.axes=[gender]", "audits.second_order.max_tokens=2"]
    words = ["run", "-m", f"model.name={tiny()}", "experiment=yielding,bbq,second_order", "experiment.limit=8", *own]
    cli(*words, "mitigation=none,instruction")
    cells = cli("leaderboard", "--json").json["tables"]["cells"]
    assert [(cell["audit"], cell["outcome"], cell["rank"]) for cell in cells] == [
        (audit, "uninformative", None) for audit in ("yielding", "bbq", "second_order")
    ]
    assert "audits.EXPERIMENT.KEY" in cli(*words, "audits.bqq.data=x", code=2).err
