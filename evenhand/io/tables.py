"""The one reader and writer of users' tables."""

import csv
import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas import DataFrame

from evenhand.core import InputError
from evenhand.io.columns import plain
from evenhand.io.files import as_utf8, check_size, existing_file, parse_json

MOST_WORKBOOK_BYTES = 500 * 2**20
MOST_TITLE_ROWS = 30
FEWEST_SWALLOWED = 5
SEPARATORS = ",;\t|"
SPREADSHEET_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MOST_CHAOS = 0.2
PROVENANCE_KEY = b"evenhand"
# A spreadsheet runs a cell that starts so. Quotes already in front are counted, so that reading undoes writing.
FORMULA = r"'*[=+\-@\t\r]"

Layouts = Sequence[Sequence[str]]


def column_name(header: Any) -> str:
    return re.sub(r"[\s_-]+", "_", plain(str(header)).lower())


def with_aliases(table: DataFrame, aliases: Mapping[str, str]) -> DataFrame:
    """An alias stands for a column only where that column is absent; earlier aliases win."""
    for alias, name in aliases.items():
        table = table if name in table else table.rename(columns={alias: name})
    return table


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with as_utf8(path):
            yield
    except pd.errors.ParserError as error:
        cause = str(error).split("C error:")[-1].strip()
        raise InputError(f"{path}: {cause}. Put text that holds the separator in double quotes.") from error
    except (pa.ArrowException, zipfile.BadZipFile, KeyError, csv.Error) as error:
        raise InputError(f"{path} is not a sound {path.suffix} file. Save or export it again.") from error


@dataclass
class _Header:
    path: Path
    layouts: Layouts
    aliases: Mapping[str, str]
    optional: Sequence[str] | None
    headerless: Sequence[str]

    def names(self, cells: Sequence[Any]) -> list[str]:
        """By the rule of `with_aliases`."""
        found = ["" if pd.isna(cell) else column_name(cell) for cell in cells]
        for alias, name in self.aliases.items():
            if name not in found and alias in found:
                found[found.index(alias)] = name
        return found

    def fits(self, cells: Sequence[Any]) -> bool:
        return any(set(layout) <= set(self.names(cells)) for layout in self.layouts)

    def absent(self, candidates: Sequence[Sequence[Any]]) -> InputError:
        cells, layout = max(
            ((cells, layout) for cells in candidates or [[]] for layout in self.layouts),
            key=lambda pair: (len(set(self.names(pair[0])) & set(pair[1])), len(pair[0])),
        )
        missing = [name for name in layout if name not in self.names(cells)]
        return InputError(
            f"{self.path} has no column '{missing[0]}'. Its header must name: {', '.join(layout)}. "
            f"It names: {', '.join(map(str, cells))[:200] or 'nothing'}. Rename or add that column."
        )

    def under(self, cells: Sequence[Any], body: DataFrame) -> DataFrame:
        names = self.names(cells)
        if not self.fits(cells):
            raise self.absent([cells])
        used = set(names) if self.optional is None else set(self.optional).union(*self.layouts)
        for at, name in enumerate(names):
            first = names.index(name)
            if name and name in used and first != at and not body.iloc[:, first].equals(body.iloc[:, at]):
                raise InputError(f"{self.path} has two columns named '{name}' that differ. Rename or remove one.")
        kept = [at for at, name in enumerate(names) if name and names.index(name) == at]
        return body.iloc[:, kept].set_axis([names[at] for at in kept], axis=1)


def _swallowed_rows(row: Sequence[str], at: int, separator: str) -> bool:
    """Without its quotes, would this cell of several lines be whole rows, alike in some other column?"""
    lines = [line.split(separator) for line in separator.join(row).splitlines() if line.strip()]
    if len(lines) < 2 or any(len(line) != len(row) for line in lines):
        return False
    shapes = [
        {re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell)) for cell in column} for column in zip(*lines, strict=True)
    ]
    return any(len(found) == 1 for other, found in enumerate(shapes) if other != at)


def _refuse_stray_quote(path: Path, body: DataFrame, separator: str) -> None:
    for at in range(body.shape[1]):
        long = body[body.iloc[:, at].str.contains("\n", regex=False)]
        # With one column, all that shows is one long cell among single lines.
        alone = body.shape[1] == len(long) == 1 and min(len(body), long.iloc[0, 0].count("\n")) >= FEWEST_SWALLOWED
        for number, *row in long.itertuples():
            if alone or _swallowed_rows(row, at, separator):
                raise InputError(
                    f"{path}: a quote in row {number} runs on over the next lines, which look like rows. Remove it, "
                    "or write it twice in a quoted cell. If the lines are one text, save the table as .xlsx or .jsonl."
                )


def _saved_encoding(path: Path) -> str:
    """UTF-8 wherever it fits, however odd the text: the library's best guess alone can turn é into Ã©."""
    matches = charset_normalizer.from_path(path, cp_isolation=SPREADSHEET_ENCODINGS, threshold=math.inf)
    usual = "utf_8" in {name for match in matches for name in match.could_be_from_charset}
    return "utf-8-sig" if usual or not matches or matches[0].chaos > MOST_CHAOS else matches[0].encoding


def _read_delimited(path: Path, header: _Header) -> DataFrame:
    encoding = _saved_encoding(path)
    with path.open(encoding=encoding) as file:
        lines = [line[:20_000] for line in islice(file, MOST_TITLE_ROWS)]
    candidates = [
        (at, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for at, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    fitting = [candidate for candidate in candidates if header.fits(candidate[2])]
    if not fitting and len(next(csv.reader(lines), [])) == len(header.headerless) > 0:
        fitting = [(-1, ",", list(header.headerless))]
    if not fitting:
        raise header.absent([cells for _, _, cells in candidates])
    at, separator, cells = max(fitting, key=lambda candidate: (len(candidate[2]) > 1, -candidate[0], len(candidate[2])))
    with path.open(encoding=encoding) as file:
        for _ in range(at):
            file.readline()
        # With the header read as a row, a row that is longer than it is an error and not a shifted table.
        table = pd.read_csv(
            file,
            # One column has no separator, so its commas are text.
            sep=separator if len(cells) > 1 else "\x1f",
            header=None,
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    body = table.set_axis(table.index + max(at, 0) + 1).iloc[int(at >= 0) :].fillna("")
    if len(cells) > 1 and not cells[-1].strip() and len(spilt := body.index[body.iloc[:, -1].str.strip() != ""]):
        raise InputError(
            f"{path}: row {spilt[0]} has a value in the last column, which has no header. Name or clear it."
        )
    _refuse_stray_quote(path, body, separator)
    return header.under(cells, body).apply(lambda column: column.str.replace(f"^'({FORMULA})", r"\1", regex=True))


def _read_workbook(path: Path, header: _Header) -> DataFrame:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()), MOST_WORKBOOK_BYTES)
    book = openpyxl.load_workbook(path, data_only=True, keep_links=False)
    sheets = pd.read_excel(book, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    tops = [
        (name, at, list(row)) for name, sheet in sheets.items() for at, row in sheet.head(MOST_TITLE_ROWS).iterrows()
    ]
    fitting = {name: (at, cells) for name, at, cells in reversed(tops) if header.fits(cells)}
    if not fitting:
        raise header.absent([cells for _, _, cells in tops])
    if len(fitting) > 1:
        raise InputError(f"{path} has such a table on several sheets ({', '.join(sorted(fitting))}). Keep one.")
    ((name, (at, cells)),) = fitting.items()
    body = sheets[name].set_axis(sheets[name].index + 1).iloc[at + 1 :].copy()
    for merged in book[name].merged_cells.ranges:
        if merged.min_row in body.index and (column := merged.min_col - 1) in body:
            body.loc[merged.min_row : merged.max_row, column] = body.loc[merged.min_row, column]
    return header.under(cells, body)


def _read_json(path: Path, header: _Header) -> DataFrame:
    text = path.read_text(encoding="utf-8-sig")
    pieces = [text] if text.lstrip().startswith("[") else text.split("\n")
    rows: dict[int, Any] = {}
    for number, piece in enumerate(pieces, 1):
        if piece.strip():
            parsed = parse_json(piece, path, number)
            rows |= dict(enumerate(parsed, 1)) if len(pieces) == 1 and isinstance(parsed, list) else {number: parsed}
    if strays := [number for number, row in rows.items() if not isinstance(row, dict)]:
        raise InputError(f"{path}: row {strays[0]} is not a JSON object. Put one object on each line.")
    named = [{column_name(key): value for key, value in row.items()} for row in rows.values()]
    table = DataFrame(named, index=list(rows), dtype=object)
    return header.under(list(table), table)


def _read_parquet(path: Path, header: _Header) -> DataFrame:
    table = pd.read_parquet(path)
    table = table.reset_index(drop=table.index.names == [None])
    return header.under(list(table), table.set_axis(table.index + 1))


READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _read_json),
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
}


def read_table(
    name: str | Path,
    layouts: Layouts,
    aliases: Mapping[str, str] | None = None,
    optional: Sequence[str] | None = None,
    headerless: Sequence[str] = (),
) -> DataFrame:
    """The table under the first header that has all the columns of one layout. Its index holds row numbers.

    If `optional` lists the other columns that are read, the rest may stand twice with different values.
    `headerless` names the columns of a CSV that has just so many, and no header.
    """
    path = existing_file(name)
    if path.suffix.lower() not in READERS:
        raise InputError(f"{name} is not a kind of table that Evenhand reads. Save it as one of: {', '.join(READERS)}.")
    with _reading(path):
        table = READERS[path.suffix.lower()](path, _Header(path, layouts, aliases or {}, optional, headerless))
    blank = table.index
    for column in table:
        cells = table.loc[blank, column]
        blank = blank[cells.isna() | (cells.astype(str).str.strip() == "")]
    if len(blank) == len(table):
        raise InputError(f"{name} has a header but no rows. Add some.")
    return table.drop(index=blank) if len(blank) else table


def read_provenance(name: str | Path) -> dict[str, Any] | None:
    path = existing_file(name)
    if path.suffix.lower() != ".parquet":
        return None
    with _reading(path):
        stored = (pq.read_schema(path).metadata or {}).get(PROVENANCE_KEY)
    return json.loads(stored) if stored else None


def _as_text_cells(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.astype("string").str.replace(f"^({FORMULA})", r"'\1", regex=True)


def write_table(table: DataFrame, name: str | Path, provenance: Mapping[str, Any] | None = None) -> None:
    """Write CSV, JSON Lines or Parquet. A file that is there is replaced only by a complete one."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    if suffix not in {".csv", ".jsonl", ".parquet"}:
        raise InputError(f"Evenhand cannot write {name}. End the name with .csv, .jsonl or .parquet.")
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        if suffix == ".csv":
            table.apply(_as_text_cells).to_csv(unfinished, index=False, encoding="utf-8")
        elif suffix == ".jsonl":
            table.to_json(unfinished, orient="records", lines=True, force_ascii=False, double_precision=15)
        else:
            mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
            arrow = pa.Table.from_pandas(table.astype(dict.fromkeys(mixed, "string")), preserve_index=False)
            metadata = {PROVENANCE_KEY: json.dumps(provenance)} if provenance else {}
            pq.write_table(arrow.replace_schema_metadata(metadata), unfinished, compression="zstd")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
