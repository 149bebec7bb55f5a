"""Copies of one case are one case, whatever ids they were given."""

from collections.abc import Iterable

from pandas import DataFrame

from evenhand.io import columns


def with_copies_grouped(records: DataFrame, text_columns: Iterable[str]) -> tuple[DataFrame, str]:
    """With items that share a text in one group, and words for a verdict's reason if any were not."""
    given = [name for name in dict.fromkeys(text_columns) if name in records]
    if not given or "item" not in records or records.empty:
        return records, ""
    groups = columns.groups(records, columns.names(records["item"], blank=True))
    merged = columns.joined_groups(groups, [records[name] for name in given])
    before, after = groups.nunique(), merged.nunique()
    if before == after:
        return records, ""
    said = f". Items with the same '{given[0]}' count as one case, which leaves {after:,} of {before:,}"
    return records.assign(group=merged.astype(str).str.replace("\t", "copies of ")), said
