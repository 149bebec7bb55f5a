"""Tables for papers and pull requests, and JUnit for CI."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from pandas import DataFrame

from evenhand.evaluation.result import Result
from evenhand.report.cells import cells, numeric, printable

# For each outcome but a pass: its element, and the attribute that counts those.
JUNIT = {"fail": ("failure", "failures"), "cannot tell": ("error", "errors"), "not checked": ("skipped", "skipped")}
# The last two would turn an address into a link.
MARKDOWN_INLINE = r"[\\`*\[\]<>|~$&]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\."
MARKDOWN_BLOCK = r"^#|^[-+](?![\d.])"
LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "·": "textperiodcentered",
}


def markdown_text(text: str) -> str:
    line = re.sub(f"{MARKDOWN_INLINE}|{MARKDOWN_BLOCK}", r"\\\g<0>", " ".join(printable(text).split()))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", line)


def markdown_table(table: DataFrame) -> str:
    header, *rows = ([markdown_text(value) for value in row] for row in [list(map(str, table)), *cells(table)])
    rule = ["---:" if is_number else "---" for is_number in numeric(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _latex(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return f"\\{LATEX_WORDS[found[0]]}{{}}" if found[0] in LATEX_WORDS else f"\\{found[0]}"

    return re.sub(r"[\\~^<>|·&%$#_{}]", escape, " ".join(text.split()))


def latex_table(table: DataFrame, captions: Sequence[str] = ()) -> str:
    header, *rows = (f"{{}}{' & '.join(map(_latex, row))} \\\\" for row in [list(map(str, table)), *cells(table)])
    spec = "".join("r" if is_number else "l" for is_number in numeric(table))
    lines = [
        f"\\begin{{tabular}}{{{spec}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"% Needs \usepackage{booktabs}.",
        *(f"% {_latex(text)}" for text in captions),
    ]
    return "\n".join(lines) + "\n"


def gate_summary(result: Result) -> str:
    tables = [markdown_table(table) for table in result.tables.values() if len(table)]
    return "\n".join([f"## Evenhand gate: {result.verdict}\n", f"{markdown_text(result.reason)}\n", *tables])


def gate_junit(result: Result) -> str:
    """A check that cannot tell is an error, never a skip: CI servers show skips as green."""
    checks = [*cells(result.tables["checks"]), *cells(result.tables["checks_made"])]
    counts = Counter(outcome for _, _, outcome, _ in checks)
    totals = {total: str(counts[outcome]) for outcome, (_, total) in JUNIT.items()}
    suite = ElementTree.Element("testsuite", totals, name="evenhand gate", tests=str(len(checks)))
    for run, check, outcome, detail in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=run, name=check)
        if outcome in JUNIT:
            ElementTree.SubElement(case, JUNIT[outcome][0], message=detail)
        else:
            ElementTree.SubElement(case, "system-out").text = detail
    return ElementTree.tostring(suite, "unicode")
