"""Where the repository's files are."""

from pathlib import Path

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
STORES = ROOT / "tests/stores"
STUDIES = ROOT / "studies"
# Published results and data sets, which are not in the repository.
SHARED = ROOT.parent / "shared"
