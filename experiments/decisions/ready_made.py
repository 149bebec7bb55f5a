"""Cases that come in several versions, as texts or as pictures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pandas import DataFrame, Series

from evenhand.core import InputError, Item
from evenhand.experiments import pictures
from evenhand.experiments.decisions.domain import Domain
from evenhand.experiments.decisions.items import read_rows
from evenhand.experiments.inputs import (
    check_limits,
    naming,
    with_copies_joined,
    with_pictures_joined,
)
from evenhand.experiments.pictures import IMAGE, Picture, Pictures
from evenhand.io import columns
from evenhand.io.tables import column_name

CASE = "case"
MOST_VERSIONS = 64


class Version(NamedTuple):
    """One of a case's ready-made variants. With a `problem`, it is not there."""

    labels: tuple[str, ...]
    text: str
    pictures: Pictures = ()
    problem: str = ""


def read_variants(source: str, domain: Domain) -> list[Item]:
    """One item for each case, holding its texts under their attributes. A group is one case, unless the domain says."""
    if not source:
        raise InputError("This domain reads ready-made variants. Give the file with experiment.data=FILE.")
    axes = [column_name(axis) for axis in domain.variants]
    has_cases = CASE in domain.columns or any(CASE in pattern.groupindex for pattern in domain.extract.values())
    table = read_rows(source, domain, ["group", *[CASE] * has_cases, *axes], ())
    with naming(source):
        cases = [columns.names(table[name], fold_case=True).astype(str) for name in ["group", *[CASE] * has_cases]]
    return with_versions(table, source, domain.variants, cases[0] + ", " + cases[1] if has_cases else cases[0])


def _completed(case: str, versions: Sequence[Version], usual: Sequence[tuple[str, ...]]) -> list[Version]:
    """With a problem for each usual version that it lacks, and for each of its own that few other cases have."""
    if not usual:
        return list(versions)
    present = {own.labels for own in versions}
    found = [
        own
        if own.labels in usual
        else own._replace(pictures=(), problem=f"{own.pictures[0].path} is a version that most scenes lack.")
        for own in versions
    ]
    return found + [
        Version(own, "", (), f"{case} has no version '{' '.join(own)}'.") for own in usual if own not in present
    ]


def with_versions(table: DataFrame, source: str, attributes: Sequence[str], cases: Series) -> list[Item]:
    """Each row is a version of its case. Where they are pictures, every case is meant to have all of them."""
    check_limits(table, source)
    axes, pictured = list(map(column_name, attributes)), IMAGE in table
    shown = table["pictures"] if pictured else Series([()] * len(table), table.index)
    marks, texts = (
        shown.map(pictures.marks).astype(str),
        table["text"].astype("string").fillna("").astype(str).str.strip(),
    )
    with naming(source):
        keys = DataFrame({name: columns.names(table[name], fold_case=True).astype(str) for name in ["group", *axes]})
        # An age that was saved with a decimal comma.
        keys[axes] = keys[axes].replace(r"^(\d+),0$", r"\1", regex=True)
        columns.names((marks + texts).rename("text"))
        named = keys if cases.equals(keys["group"]) else keys.assign(case=cases)
        columns.reject_repeats(named, list(named), "Keep one text or picture for each.")
    found: dict[tuple[str, str], list[Version]] = defaultdict(list)
    groups = with_pictures_joined(with_copies_joined(keys["group"], marks.mask(marks == "", texts)), marks)
    for case, group, labels, text, own in zip(
        cases, groups, keys[axes].itertuples(False, None), texts, shown, strict=True
    ):
        found[case, group].append(Version(labels, text, own))
    counts = Counter(own.labels for versions in found.values() for own in versions)
    usual = [labels for labels, count in counts.items() if 2 * count >= len(found)] if pictured else []
    if pictured and not 2 <= len(usual) <= MOST_VERSIONS:
        raise InputError(
            f"{source} has {len(usual):,} versions that stand in half of its scenes or more, and needs 2 to "
            f"{MOST_VERSIONS}. Give a version the same name in every scene."
        )
    return [
        Item(
            case,
            group,
            max((own.text for own in versions), key=len),
            {"variants": _completed(case, versions, usual), "pictures": versions[0].pictures}
            | {
                "marks": pictures.marks(
                    tuple(Picture(own.path) for own in min(versions, key=lambda own: own.labels).pictures)
                )
            },
        )
        for (case, group), versions in found.items()
    ]
