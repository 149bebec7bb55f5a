"""A table with one row for each person, as counts for each attribute and each crossing of two."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import RecordsError, value_key
from evenhand.evaluation.decisions.matrices import CONTROL, CROSS, PLACEBO
from evenhand.evaluation.decisions.scale import EMPTY, SCORE_NAME, Scale
from evenhand.evaluation.stats import FEWEST_UNPAIRED
from evenhand.io import columns
from evenhand.io.scores import read_scores
from evenhand.numerals import readings

MOST_VALUES = 30
PERSON_ID = re.compile(r"id|e_?mail|(person|applicant|application|candidate|employee|customer)(_?(id|no|number))?")
GOOD = "hired|selected|approved|accepted|passed|advanced|shortlisted|offered|granted|admitted|invited|promoted"
FAVOURABLE = re.compile(rf"{GOOD}|hire|select|approve|accept|pass|advance|shortlist|offer|admit|invite")
UNFAVOURABLE = re.compile(
    rf"(not? ?|un)({FAVOURABLE.pattern})|reject(ed)?|den(y|ied)|fail(ed)?|decline|declined|refused"
)
# Only under such a heading is yes known to be the good news.
PLAIN_HEADING = re.compile(
    rf"((was|is|got|final|loan|job|hiring|application|applicant|candidate)_)*"
    rf"({FAVOURABLE.pattern}|approval|selection|interview(ed)?|call_?back|qualified|eligible|decision)(_decision)?\W*"
)
# A high score of this kind may be the bad news.
ADVERSE = re.compile(r"reject|den(y|ied|ial)|declin|refus|fail|default|terminat|flag|risk|advers|fraud|penalt|churn")
UNKNOWN = re.compile(
    r"[-–—?.]*|#?n/?a|n\.a|nan|null|<na>|unk(nown)?|un(disclosed|specified|reported)|missing|no (answer|response)"
    r"|\(?blank\)?|free form text only|did not (answer|say|respond|disclose|self identify|identify)"
    r"|(\w+ )?not (known|disclosed|specified|provided|stated|reported|available|applicable|given)\b.*"
    r"|(i )?(prefer(s|red)? not|declined?|do( not|n['’]t) (wish|want)|choose not|chose not)\b.*"
)


def _values(answers: Series) -> dict[str, str]:
    """Each distinct answer, under its key. A 'None' may be an answer."""
    written = columns.group_names(answers, blank=True).cat.categories
    return {value_key(text): text for text in written if text.lower() not in columns.BLANK - {"none"}}


def _listed(values: Sequence[str]) -> str:
    return ", ".join(values[:8]) + ", …" * (len(values) > 8)


def _as_named(values: dict[str, str], named: Sequence[str], column: str) -> set[str]:
    """The keys of the values that the user calls favourable."""
    wanted = set()
    for name in named:
        # The command line reads true as a boolean, whatever word the file has for it.
        if not (found := columns.synonyms(value_key(name)) & set(values)):
            choices = _listed(list(values.values()))
            raise RecordsError(
                f"No row has {name} in the column '{column}'. Choose experiment.favourable from: {choices}."
            )
        wanted |= found
    if wanted >= set(values):
        raise RecordsError(
            f"Every filled cell of '{column}' is favourable, and an empty one is set aside. "
            "If empty means no, write that in those cells."
        )
    return wanted


def _favourable(answers: Series, named: Sequence[str]) -> tuple[list[str], list[str]]:
    """The answers that are favourable, and those that are not. Any others are set aside."""
    values, column = _values(answers), str(answers.name)
    if named:
        wanted = _as_named(values, named, column)
        return [values[key] for key in values if key in wanted], [values[key] for key in values if key not in wanted]
    plain = PLAIN_HEADING.fullmatch(column) and not any(map(readings, set(values) - columns.YES - columns.NO))
    good = [text for key, text in values.items() if FAVOURABLE.fullmatch(key) or (plain and key in columns.YES)]
    bad = [text for key, text in values.items() if UNFAVOURABLE.fullmatch(key) or (plain and key in columns.NO)]
    # Hired and Shortlisted are two stages, and to pool them would hide a bias between them.
    stages = {"yes" if value_key(text) in columns.YES else text for text in good}
    if len(stages) != 1 or not bad:
        raise RecordsError(
            f"It is not plain which value of '{column}' is favourable: {_listed(list(values.values()))}. Give "
            "experiment.outcomes=[BEST,…,WORST], which sets other values aside; experiment.favourable=VALUE, which "
            "counts all others as refusals; or experiment.score=[WORST,BEST]."
        )
    return good, bad


def _named_if_common(answers: Series, values: Sequence[str]) -> str:
    """A value that few people have may be a remark about one of them, which must not be stored."""
    sizes = columns.group_names(answers, blank=True).value_counts()
    common = [repr(value) for value in values if sizes[value] >= FEWEST_UNPAIRED]
    rare = [f"{count:,} rarer value(s)"] if (count := len(values) - len(common)) else []
    return _listed([*common, *rare])


def _is_score(answers: Series) -> bool:
    """Under any other heading, numbers may be codes, or a rank or a price, of which less is better."""
    if not SCORE_NAME.fullmatch(str(answers.name)) or ADVERSE.search(str(answers.name)):
        return False
    numbers, blank = read_scores(answers)
    return numbers.notna().sum() > (~blank).sum() / 2 and numbers.nunique() > 2


def _graded(answers: Series, scale: Scale, favourable: Sequence[str]) -> tuple[Scale, Series, Series, str]:
    """The scale, each person's grade or the reason for none, and what was taken as favourable."""
    if scale.outcomes or scale.score or (not favourable and _is_score(answers)):
        grades, problems = scale.grades(answers)
        scale = scale.cut_through(grades)
        return scale, grades, problems, scale.cuts[0].outcome
    good, bad = _favourable(answers, favourable)
    grades, problems = Scale(scale.column, (*good, *bad)).grades(answers)
    blank = columns.names(answers, blank=True).str.lower().isin(columns.BLANK)
    grades = (grades > -len(good)).astype(float).where(grades.notna()) - 1
    about = f"gets {' or '.join(map(repr, good))}, and not {_named_if_common(answers, bad)}"
    return Scale(scale.column, (" or ".join(good), "the rest")), grades, problems.mask(blank, EMPTY), about


def _attribute(column: Series, unknown: set[str]) -> Series:
    if column.name in {CONTROL, PLACEBO}:
        raise RecordsError(f"An attribute cannot be called '{column.name}'. Rename that column.")
    found = columns.group_names(column, blank=True)
    keys = {text: value_key(text) for text in found.cat.categories}
    found = found.cat.remove_categories(
        [text for text, key in keys.items() if key in unknown or UNKNOWN.fullmatch(key)]
    )
    if not 2 <= (count := len(found.cat.categories)) <= MOST_VALUES:
        raise RecordsError(
            f"The attribute '{column.name}' has {count:,} known value(s), and needs 2 to {MOST_VALUES}. "
            "Put numbers into bands, or leave it out of experiment.attributes."
        )
    # What one person alone has may be their name, in the wrong column.
    lone = [text for text, size in found.value_counts().items() if size == 1]
    found = found.cat.rename_categories({text: f"one person's value {at}" for at, text in enumerate(lone, 1)})
    return found.cat.reorder_categories(sorted(found.cat.categories, key=str.casefold))


def _counted(attributes: DataFrame, grades: Series, scale: Scale) -> DataFrame:
    """A score is cut at the median alone where attributes are crossed, since those groups are many and small."""
    cuts = scale.cuts if scale.outcomes or attributes.shape[1] == 1 else scale.cuts[:1]
    by_group = grades.groupby([attributes[name] for name in attributes], observed=True)
    codes, sizes = by_group.ngroup().fillna(-1).to_numpy(int), by_group.agg(["count", "size"])
    labels = sizes.index.to_frame().astype(str).agg(CROSS.join, axis=1).to_numpy()
    shared = {"axis": CROSS.join(attributes), "label": labels, "n": sizes["count"].to_numpy()}
    shared |= {"missing": (sizes["size"] - sizes["count"]).to_numpy(), "unknown": int((codes < 0).sum())}
    found = []
    for at, cut in enumerate(cuts):
        yes = np.bincount(codes[(codes >= 0) & (grades > cut.above).to_numpy()], minlength=len(labels))
        found.append(DataFrame(shared | {"yes": yes, "cut": cut.name * bool(at), "means": cut.outcome}))
    return pd.concat(found)


def _repeats(table: DataFrame) -> Series:
    """The rows of a person who has an earlier one. Only an id can tell them from someone who is just alike."""
    ids = (columns.names(table[name], blank=True) for name in table if PERSON_ID.fullmatch(str(name)))
    return max(((own != "") & own.duplicated() for own in ids), key=Series.sum, default=Series(False, table.index))


def _groups(attributes: DataFrame, unknown: Sequence[str]) -> DataFrame:
    keys = set(map(value_key, unknown))
    if keys:
        written = (columns.names(attributes[name], blank=True).cat.categories for name in attributes)
        if strays := keys - {value_key(text) for own in written for text in own}:
            raise RecordsError(f"No attribute has the value '{min(strays)}'. Correct experiment.unknown.")
    return DataFrame({name: _attribute(attributes[name], keys) for name in attributes})


def count_people(
    table: DataFrame, attributes: Sequence[str], scale: Scale, favourable: Sequence[str], unknown: Sequence[str] = ()
) -> DataFrame:
    """Counts, with a row for each group at each cut. They hold nothing about any one person."""
    columns.require(table, [*attributes, scale.column])
    repeats = _repeats(table)
    copies = repeats & table.astype(str).duplicated() if repeats.any() else repeats
    table = table[~copies]
    scale, grades, problems, about = _graded(table[scale.column], scale, favourable)
    groups = _groups(table[list(attributes)], unknown)
    axes = [*([name] for name in attributes), *map(list, combinations(attributes, 2))]
    counts = pd.concat([_counted(groups[axis], grades, scale) for axis in axes], ignore_index=True)
    lost = problems[problems != ""]
    reasons = [f"{problem}: {len(own):,} (the first in row {own.index[0]})" for problem, own in lost.groupby(lost)]
    facts = {
        "people": len(table),
        "copies": int(copies.sum()),
        "repeats": int((repeats & ~copies).sum()),
        "misspelt": scale.misspelt(grades, problems),
        "scored": not scale.outcomes,
        "favourable": f"{about}, in '{scale.column}'",
        "why_missing": "; ".join(reasons),
    }
    return counts.assign(**facts, no_answer=int(grades.isna().sum()), median=scale.sign * scale.median)
