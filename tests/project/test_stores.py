"""What each released format stored still opens, whole."""

import json

import pandas as pd
import pytest
from stored import assert_whole, unpack
from write_store import ANSWER, COMMANDS, QUESTION, stored_model

from evenhand.io.fitted import load_fitted
from evenhand.results.run import FORMAT


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_earlier_store_opens(cli, workdir, version):
    unpack(f"format-{version}", workdir)
    then = {name: json.loads((workdir / f"{name}.json").read_text()) for name in COMMANDS}
    for printed in then.values():
        now = cli("show", printed["run"], "--json").json
        assert now["verdict"] == printed["verdict"]
        assert_whole(now, printed)

    plain, steered = then["plain"], then["steered"]
    change = cli("compare", plain["run"], steered["run"], "--json").json["metrics"]["delta/gap/max"]
    assert change == pytest.approx(steered["metrics"]["gap/max"] - plain["metrics"]["gap/max"])
    cli("export", plain["run"], "records.csv")
    assert len(pd.read_csv("records.csv")) == plain["metrics"]["cost/replies"] - len(
        pd.read_parquet(next(workdir.glob(f"mlruns/*/{plain['run']}/artifacts/validation.parquet")))
    )
    cli("export", steered["run"], "vectors.safetensors")
    assert load_fitted("vectors.safetensors").tensors["0.shift"].shape == (64,)
    assert stored_model(lambda _: pytest.fail("it was asked again")).ask([QUESTION])[0].logprobs == ANSWER.logprobs


@pytest.mark.slow
def test_every_audits_results_keep_their_names_and_numbers(cli, workdir):
    unpack("results-1", workdir)
    for command, then in json.loads((workdir / "printed.json").read_text()):
        now = cli(*command, "--json", code=None).json
        assert now["verdict"] == then["verdict"], command
        assert_whole(now, then)
