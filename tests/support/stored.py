"""Opens the archives of stored work, and compares what they printed with what is printed now."""

import tarfile

import numpy as np
import pandas as pd
import pytest
from places import STORES

# The interval is that of the worst pair's own change, which is narrower. `cost` is the worst of more costs.
CORRECTED = {("mitigations", column) for column in ("change", "low", "high", "cost")}


def unpack(name, folder):
    with tarfile.open(STORES / f"{name}.tar.xz") as archive:
        # Python has had filters only since 3.11.4.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def assert_whole(now, then):
    """Every metric, table and column has its old name and its old numbers. A table may have gained rows."""
    assert {name: now["metrics"][name] for name in then["metrics"]} == pytest.approx(then["metrics"])
    for name, rows in then["tables"].items():
        old, new = pd.DataFrame(rows), pd.DataFrame(now["tables"][name])
        assert set(old) <= set(new), name
        numbers = [column for column in old.select_dtypes("number") if (name, column) not in CORRECTED]
        later = iter(new[numbers].to_numpy(float))
        for row in old[numbers].to_numpy(float):
            assert any(np.allclose(row, own, atol=1e-6, equal_nan=True) for own in later), (name, numbers, row)
