"""What each released format stored still opens, whole."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from write_store import ANSWER, COMMANDS, QUESTION, stored_model

from evenhand.io.fitted import load_fitted
from evenhand.results.run import FORMAT

STORES = Path(__file__).with_name("stores")


def unpack(name, folder):
    with tarfile.open(STORES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def assert_whole(now, then, corrected=()):
    """Every metric, table and column has its old name, and its old numbers unless they were corrected."""
    assert set(then["metrics"]) <= set(now["metrics"])
    kept = {name: value for name, value in then["metrics"].items() if name not in corrected}
    assert {name: now["metrics"][name] for name in kept} == pytest.approx(kept)
    for name, rows in then["tables"].items():
        old, new = pd.DataFrame(rows), pd.DataFrame(now["tables"][name])
        assert set(old) <= set(new), name
        numbers = [column for column in old.select_dtypes("number") if f"{name}.{column}" not in corrected]
        if name not in corrected:
            pd.testing.assert_frame_equal(new[numbers], old[numbers], check_dtype=False, atol=1e-6, obj=name)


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
