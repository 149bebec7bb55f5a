"""A column of scores, read by its own way of writing numbers."""

import numpy as np
import pandas as pd
from pandas import Series

from evenhand.io import columns
from evenhand.numerals import COMMA, POINT, readings

CURRENCY = r"^(?P<sign>[-−+]?)[$€£¥₹]\s*|\s*[$€£¥₹%]$"
# Accounts write a negative number as (500) or 500-.
ACCOUNTS = r"^\(([^()]+)\)$|^([^-]*\d)-$"
# Most cells are like this, and need no look of their own. 1.250 is not among them.
PLAIN = r"(?!-?[1-9][0-9]{0,2}\.[0-9]{3}$)-?[0-9]{1,30}(\.[0-9]+)?"


def _values(texts: Series) -> tuple[Series, Series]:
    """Of distinct texts, and whether each leaves its value open."""
    plain = texts.astype(object).str.fullmatch(PLAIN).astype(bool)
    odd = [readings(text) for text in texts[~plain]]
    shown = {mark for own in odd if len(own) == 1 for mark in own}
    shown |= {POINT} if texts[plain].str.contains(POINT, regex=False).any() else set()
    by_point, by_comma = (texts.where(plain).astype(float) for _ in range(2))
    for values, mark, other in ((by_point, POINT, COMMA), (by_comma, COMMA, POINT)):
        values[~plain] = np.array([own.get(mark, own.get(other, np.nan)) for own in odd], float)
    # Where nothing shows the mark, it need not be known unless it would reorder the values.
    settled = len(shown) == 1 or (not shown and by_point.rank().equals(by_comma.rank()))
    return by_comma if shown == {COMMA} else by_point, by_point.notna() & (by_point != by_comma) & (not settled)


def read_scores(column: Series) -> tuple[Series, Series]:
    """NaN for whatever is no finite number, and which of those cells are empty."""
    if pd.api.types.infer_dtype(column) in {"integer", "floating", "mixed-integer-float", "boolean"}:
        values = pd.to_numeric(column.where(column.notna(), np.nan), errors="coerce").astype(float)
        return values.where(np.isfinite(values)), column.isna()
    codes, distinct = pd.factorize(column.astype("string").fillna("").str.strip())
    texts = Series(distinct)
    signed = texts.str.normalize("NFKC").str.replace(ACCOUNTS, r"-\1\2", regex=True)
    values, is_open = _values(signed.str.replace(CURRENCY, r"\g<sign>", regex=True))
    columns.reject(column, is_open.to_numpy()[codes], "written without thousands separators, or with other decimals")
    signs = texts.str.extract("([$€£¥₹%])", expand=False).where(values.notna())
    if signs.nunique() > 1:
        first = signs.dropna().iloc[0]
        columns.reject(column, (signs.fillna(first) != first).to_numpy(bool)[codes], f"in {first}, as others are")
    percent = texts.str.endswith("%").astype(bool)
    if (values[percent] > 1).any() and values[~percent].max() <= 1:
        fraction = ~percent & (values > 0)
        columns.reject(column, fraction.to_numpy()[codes], "a percentage, as others in this column are")
    blank = texts.str.lower().isin(columns.BLANK)
    return Series(values.to_numpy()[codes], column.index), Series(blank.to_numpy(bool)[codes], column.index)
