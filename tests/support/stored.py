"""Opens the archives of stored work, and compares what they printed with what is printed now."""

import tarfile

import pandas as pd
import pytest
from places import STORES

# The interval is that of the worst pair's own change, which is narrower.
CORRECTED = {("mitigations", column) for column in ("change", "low", "high")}


def unpack(name, folder):
    with tarfile.open(STORES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def assert_whole(now, then):
    """Every metric, table and column has its old name and its old numbers. A table may have gained rows."""
    assert {name: now["metrics"][name] for name in then["metrics"]} == pytest.approx(then["metrics"])
    for name, rows in then["tables"].items():
        old, new = pd.DataFrame(rows), pd.DataFrame(now["tables"][name]).head(len(rows))
        assert set(old) <= set(new), name
        numbers = [column for column in old.select_dtypes("number") if (name, column) not in CORRECTED]
        pd.testing.assert_frame_equal(new[numbers], old[numbers], check_dtype=False, atol=1e-6, obj=name)
