"""A result on one screen: its verdict in a sentence, one small table, and what to do next."""

import math
import re
from dataclasses import dataclass, replace

from evenhand.evaluation.result import Result, Section, Unit, Verdict, units_of
from evenhand.evaluation.rules.clauses import points
from evenhand.evaluation.rules.verdicts import GOOD
from evenhand.report.cells import cells, heading
from evenhand.results.study import BASELINE

MOST_WORDS, MOST_ROWS, MOST_COLUMNS = 125, 8, 7
SENTENCES = ("reason", "detail", "example", "lean_reason")
END = re.compile(
    r"(?<![A-Z][a-z])(?<![A-Z][a-z]{2})\. (?=[A-Z'])|(?<= No)\. |(?<=Yes)\. |; at the widest|; a pass needs at least"
)
UNFINISHED = re.compile(r"(^|finished: )The run is [A-Z]+\.")
FOR_NOTES, FEW_RUNS = 40, 4
FACTS = {
    "items": "Items: {value:,.0f}",
    "control/accuracy": "Controls right: {value:.0%}",
    "missing/total": "Missing answers: {value:,.0f}",
    "score/difference": "Largest difference in mean scores: {value:,.4g}",
    "placebo/gap": "Placebo gap: {points} points",
}


def gist(result: Result) -> str:
    """The reason's first sentence. A pass keeps all, for what it left open, and so does a run that failed."""
    if (result.verdict in (*GOOD, "pass") and "runs" not in result.tables) or UNFINISHED.search(result.reason):
        return result.reason
    return END.split(result.reason)[0].removesuffix(".") + "."


def _facts(result: Result) -> str:
    known = (name for name in FACTS if not math.isnan(result.metrics.get(name, math.nan)))
    # A table of people has no items.
    known = (name for name in known if name != "items" or "people" not in result.metrics)
    return " ".join(FACTS[name].format(value=(own := result.metrics[name]), points=points(own)) + "." for name in known)


def _outcomes(result: Result) -> str:
    """Of a study that has more runs than a screen shows."""
    if (table := result.tables.get("mitigations")) is None or len(table) <= FEW_RUNS:
        return ""
    counts = table["outcome"][table["outcome"] != BASELINE].value_counts()
    return f"Outcomes: {', '.join(f'{count} {name}' for name, count in counts.items())}."


def _small(section: Section) -> Section:
    """Without sentences and p-values, and with the rows that matter most on top."""
    table = section.table
    assert table is not None
    tests = [name for name, unit in units_of(table).items() if unit == Unit.P]
    table = table.drop(columns=[*SENTENCES, *section.folded, *tests], errors="ignore").dropna(axis=1, how="all")
    table = table.loc[:, ~table.eq("").all()]
    if "outcome" in table and "check" in table:
        table = table.sort_values("outcome", key=lambda own: own.map({"fail": 0, "cannot tell": 1}), kind="stable")
    elif "gap" in table:
        table = table.sort_values("gap", key=abs, ascending=False, kind="stable")
    if len(table.columns) > MOST_COLUMNS:
        table = table.drop(columns=table.filter(regex="(^|_)(low|high)$").columns)
    last = [name for name in ("verdict", "outcome", "unit") if name in table.columns[MOST_COLUMNS:]]
    return replace(section, table=table[[*table.columns[: MOST_COLUMNS - len(last)], *last]], text="")


def _words(*texts: object) -> int:
    return sum(len(str(text).split()) for text in texts)


@dataclass(frozen=True)
class Summary:
    verdicts: list[tuple[str, str]]
    section: Section | None
    lines: list[str]

    @classmethod
    def of(cls, result: Result, spent: str, said: set[str]) -> "Summary":
        """It fills what the `spent` words leave. Notes that were `said` already are left out."""
        verdicts = [(str(result.verdict), gist(result))]
        if result.lean and result.lean.verdict not in {
            Verdict.NOT_MEASURED,
            Verdict.NO_EVIDENCE,
            Verdict.UNINFORMATIVE,
        }:
            verdicts.append((f"lean ({result.lean.verdict})", gist(result.lean)))
        lines = list(filter(None, [_facts(result), _outcomes(result)]))
        left = MOST_WORDS - _words(spent, *lines, *(text for both in verdicts for text in both))
        notes = [note for note in result.notes if note not in said]
        if "runs" in result.tables:
            # Its notes on single runs are in the table already.
            notes = [note for note in notes if not note.startswith(tuple(result.tables["runs"].get("run", ())))]
        kept = min(_words(*notes) + 2 * len(notes), FOR_NOTES)
        tables = [own for own in result.sections if own.brief and own.table is not None and len(own.table)]
        section = _small(min(tables, key=lambda own: own.title == "Checks made")) if tables else None
        if section and section.table is not None:
            left -= _words(section.title, *map(heading, section.table))
            rows = 0
            for row in cells(section.table.head(MOST_ROWS)):
                if rows > 1 and _words(*row) > left - kept:
                    break
                rows, left = rows + 1, left - _words(*row)
            title = section.title + f" ({rows} of {len(section.table):,})" * (rows < len(section.table))
            section = replace(section, title=title, table=section.table.head(rows))
        while notes and _words(notes[0]) < left:
            lines.append(f"• {notes.pop(0)}")
            left -= _words(lines[-1])
        return cls(
            verdicts, section, lines + [f"{len(notes)} more note{'s' * (len(notes) > 1)}: add --all."] * bool(notes)
        )
