"""What each released format stored still opens, whole."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from write_store import ANSWER, COMMANDS, QUESTION, stored_model

from evenhand.io.fitted import load_fitted
from evenhand.results.run import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_earlier_store_opens(cli, workdir, version):
    with tarfile.open(Path(__file__).with_name("stores") / f"format-{version}.tar.xz") as archive:
        archive.extractall(workdir, filter="data")
    then = {name: json.loads((workdir / f"{name}.json").read_text()) for name in COMMANDS}
    for printed in then.values():
        now = cli("show", printed["run"], "--json").json
        assert now["verdict"] == printed["verdict"]
        assert {name: now["metrics"][name] for name in printed["metrics"]} == pytest.approx(printed["metrics"])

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
