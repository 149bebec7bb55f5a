"""The report: one HTML file that needs no network and no script."""

from base64 import b64encode
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader

from evenhand.evaluation.result import Result
from evenhand.report.cells import cells, numeric
from evenhand.report.terminal import tone

MOST_ROWS = 200

_templates = Environment(loader=PackageLoader("evenhand.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render_page(title: str, result: Result, about: Mapping[str, str], figures: Mapping[int, tuple[str, bytes]]) -> str:
    shown = {
        name: value for name, value in about.items() if not name.endswith("_setting") and name not in {"arm", "command"}
    }
    return _templates.get_template("report.html").render(
        title=title,
        result=result,
        tone=tone(result.verdict),
        about=shown,
        command=about.get("command"),
        images={at: b64encode(content).decode() for at, (_, content) in figures.items()},
        cells=cells,
        numeric=numeric,
        most_rows=MOST_ROWS,
    )
