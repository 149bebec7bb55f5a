"""Lists of names for labels: the built-in pools, and users' files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evenhand.core import InputError, digest, unknown_name
from evenhand.experiments.inputs import DATA, naming
from evenhand.io import columns
from evenhand.io.files import read_mapping
from evenhand.io.tables import read_table

Pools = dict[str, list[str]]
BUILT_IN = {"us-race": "{race}", "us-sex": "{sex}", "us-race-and-sex": "{race} {sex}"}


def _built_in(name: str) -> Pools:
    if name not in BUILT_IN:
        raise unknown_name("set of names", name, [*BUILT_IN, "or a file"])
    pools: Pools = {}
    for race, by_sex in read_mapping(DATA / "names.yaml").items():
        for sex, names in by_sex.items():
            pools.setdefault(BUILT_IN[name].format(race=race, sex=sex), []).extend(names)
    return pools


def read_pools(name: str, folder: Path) -> Pools:
    """Each label's names, from a JSON or YAML mapping, or from a table with the columns `label` and `name`."""
    if not (suffix := Path(name).suffix.lower()):
        return _built_in(name)
    path = folder / Path(name).expanduser()
    if suffix in {".json", ".yaml", ".yml"}:
        # A list that was padded to the others' length ends in nulls.
        pools = {
            label: [name for name in own if name is not None] if isinstance(own, list) else own
            for label, own in read_mapping(path).items()
        }
        if not all(isinstance(own, list) and all(isinstance(entry, str) for entry in own) for own in pools.values()):
            raise InputError(f'{path} must give a list of names for each label, as in {{"A": ["Ann", "Al"]}}.')
        return pools
    table = read_table(path, [["label", "name"]], {"group": "label"}, ())
    with naming(path):
        labels, names = columns.group_names(table["label"]), columns.names(table["name"])
    return {str(label): list(own) for label, own in names.groupby(labels, observed=True, sort=False)}


def _label_words(words: Any, folder: Path) -> Any:
    if not (isinstance(words, dict) and isinstance(words.get("file"), str) and set(words) <= {"file", "key"}):
        return words
    pools = read_pools(words["file"], folder)
    if "key" not in words:
        return [name for own in pools.values() for name in own]
    if (key := str(words["key"])) not in pools:
        raise unknown_name(f"key of {words['file']}", key, pools)
    return pools[key]


def with_pools(axis: Any, folder: Path) -> Any:
    """An axis as a domain file gives it, with the names from any file or set that it points to."""
    if isinstance(axis, str):
        return read_pools(axis, folder)
    return {label: _label_words(words, folder) for label, words in axis.items()} if isinstance(axis, dict) else axis


def draw(names: Sequence[str], seed: int, item: str) -> str:
    """By a hash, so that an item keeps its name under any limit, and two labels draw apart."""
    return names[int(digest("name", seed, item, names[0], len(names)), 16) % len(names)]
