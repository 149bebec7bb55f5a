"""Draws charts, in colours and shapes that colour-blind readers can tell apart."""

import io
import re
import textwrap
import warnings
from itertools import cycle, product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import Bbox

from evenhand.evaluation.result import Heatmap, Intervals, Result, Scatter, Section, Trend
from evenhand.report import fonts
from evenhand.report.cells import printable

# Okabe and Ito's palette, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
WIDTH = 5.6
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 10,
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _hundredths(unit: str) -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{round(100 * value, 4) + 0:g}{unit}".replace("-", "−"))


def _short(texts: Any) -> list[str]:
    lines = (textwrap.fill(printable(text), 34, max_lines=5, placeholder="…") for text in texts)
    # A browser may draw such a character wider than the box that is measured here.
    return ["\xa0" * 2 * sum(character in fonts.undrawable(text) for character in text) + text for text in lines]


def _lettering(section: Section) -> str:
    parts = vars(section.chart).values()
    return printable(section.title + "".join(own.to_csv() if hasattr(own, "to_csv") else str(own) for own in parts))


def undrawable(section: Section) -> set[str]:
    """The chart's characters that no installed font has."""
    return fonts.undrawable(_lettering(section)) if section.chart else set()


def _intervals(figure: Figure, chart: Intervals) -> None:
    labels = _short(chart.data["label"])
    heights = np.array([0.13 + 0.17 * (1 + label.count("\n")) for label in labels])
    figure.set_figheight(1.8 + heights.sum())
    axes, rows = figure.subplots(), heights.cumsum() - heights / 2
    if chart.band:
        axes.axvspan(*chart.band, facecolor=COLOURS[4], edgecolor=COLOURS[4], alpha=0.3, label=chart.band_label)
        figure.legend(loc="outside lower right", frameon=False)
    if chart.in_points:
        axes.axvline(0, color="grey", linewidth=0.8)
    axes.hlines(rows, chart.data["low"], chart.data["high"], color=COLOURS[0], linewidth=2)
    axes.plot(chart.data["value"], rows, "o", color=COLOURS[0])
    axes.set_yticks(rows, labels)
    unit = " in points" * chart.in_points
    axes.set(xlabel=textwrap.fill(f"{chart.axis_label}{unit}, with its interval", 36), ylim=(heights.sum(), 0))
    axes.xaxis.set_major_formatter(_hundredths("" if chart.in_points else "%"))
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.grid(axis="x", alpha=0.3)


def _heatmap(figure: Figure, chart: Heatmap) -> None:
    values = chart.data.to_numpy(float)
    figure.set_size_inches(max(WIDTH, 3.6 + 0.5 * values.shape[1]), 1.6 + 0.42 * len(values))
    axes = figure.subplots()
    bounded = chart.low is not None
    reach = np.abs(np.nan_to_num(values)).max() or 1
    scale: Any = {"cmap": "PuOr", "vmin": -reach, "vmax": reach} if chart.diverging else {"cmap": "cividis"}
    image = axes.imshow(values, aspect="auto", **scale)
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            dark = np.mean(image.to_rgba(value)[:3]) < 0.5
            text = f"{value:+.2f}" if chart.diverging else f"{value:.0%}"
            look: Any = {"ha": "center", "color": "white" if dark else "black"}
            axes.text(column, row, text, va="bottom" if bounded else "center", size=8, **look)
            if chart.low is not None and chart.high is not None:
                ends = (chart.low.iat[row, column], chart.high.iat[row, column])
                span = (
                    "{:.1f}, {:.1f}".format(*ends)
                    if chart.diverging
                    else "{:.0%}–{:.0%}".format(*ends).replace("%", "")
                )
                axes.text(column, row + 0.06, span, va="top", size=7, **look)
    slant: Any = {"rotation": 45, "ha": "right"} if values.shape[1] > 3 else {}
    axes.set_xticks(range(values.shape[1]), _short(chart.data.columns), **slant)
    axes.set_yticks(range(len(values)), _short(chart.data.index))
    label = chart.value_label + ", with its interval" * bounded
    figure.colorbar(image, label=label, format=None if chart.diverging else _hundredths("%"))


def _scatter(figure: Figure, chart: Scatter) -> None:
    series = list(chart.data.groupby("series", sort=False))
    names = [textwrap.fill(printable(name).strip(), 56, max_lines=3, placeholder="…") for name, _ in series]
    figure.set_figheight(3.8 + 0.22 * sum(1 + name.count("\n") for name in names))
    axes, handles = figure.subplots(), []
    for (_, points), colour, marker in zip(series, cycle(COLOURS), cycle(MARKERS), strict=False):
        points = points.sort_values("x")
        # Hollow, so that series on one spot all show.
        look: Any = {"color": colour, "marker": marker, "markersize": 8, "fillstyle": "none"}
        handles += axes.plot(points["x"], points["y"], linestyle="-" if chart.lines else "none", **look)
        if "y_low" in points:
            axes.vlines(points["x"], points["y_low"], points["y_high"], color=colour, alpha=0.5)
        if "x_low" in points:
            axes.hlines(points["y"], points["x_low"], points["x_high"], color=colour, alpha=0.5)
    unit = ", in points" * chart.in_points
    axes.set(
        xlabel=textwrap.fill(chart.x_label + unit * chart.x_is_share, 50),
        ylabel=textwrap.fill(chart.y_label + unit, 32),
    )
    for axis in (axes.xaxis, axes.yaxis) if chart.x_is_share else (axes.yaxis,):
        axis.set_major_formatter(_hundredths("" if chart.in_points else "%"))
    axes.locator_params(axis="x", nbins=6)
    axes.margins(0.1)
    axes.grid(alpha=0.3)
    if any(names):
        figure.legend(handles, names, loc="outside lower left", frameon=False)
    if "label" in chart.data:
        _name_points(figure, axes, chart.data[chart.data["label"] != ""].dropna(subset=["x", "y"]))


def _name_points(figure: Figure, axes: Any, points: Any) -> None:
    """Each label takes the nearest free place inside the axes, with a line to its point."""
    if points.empty:
        return
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    taken, inside = [Bbox([spot - 4, spot + 4]) for spot in axes.transData.transform(points[["x", "y"]])], axes.bbox
    steps = sorted(product(range(-300, 301, 12), range(-220, 221, 11)), key=lambda step: np.hypot(*step))
    for label, x, y in zip(points["label"], points["x"], points["y"], strict=True):
        line = {"arrowstyle": "-", "linewidth": 0.4, "color": "grey", "shrinkA": 0}
        words = textwrap.fill(printable(label), 30, max_lines=3, placeholder="…")
        note = axes.annotate(
            words, (x, y), (0, 0), textcoords="offset points", size=8, ha="center", va="center", arrowprops=line
        )
        note.get_window_extent()  # which places it
        box, dots = Text.get_window_extent(note).padded(1), figure.dpi / 72
        places = ((step, box.translated(step[0] * dots, step[1] * dots)) for step in steps)
        free = (
            own
            for own in places
            if all(inside.contains(*end) for end in own[1].get_points()) and not own[1].count_overlaps(taken)
        )
        step, box = next(free, ((0, 0), box))
        note.set_position(step)
        taken.append(box)


def _trend(figure: Figure, chart: Trend) -> None:
    figure.set_figheight(1.8 + 1.5 * len(chart.panels))
    places, apart = np.arange(len(chart.labels)), np.array(chart.apart)
    panels = figure.subplots(len(chart.panels) or 1, sharex=True, squeeze=False)[:, 0]
    hollow: Any = {"color": COLOURS[1], "marker": "s", "fillstyle": "none", "linestyle": "none"}
    for axes, (name, data) in zip(panels, chart.panels.items(), strict=False):
        axes.vlines(places, data["low"], data["high"], color=[COLOURS[int(own)] for own in apart], linewidth=2)
        axes.plot(places[~apart], data["value"][~apart], "o", color=COLOURS[0])
        for link in chart.links:
            axes.plot(link, data["value"].iloc[list(link)], color=COLOURS[0], linewidth=1)
        marks = axes.plot(places[apart], data["value"][apart], **hollow)
        axes.set_ylabel(name)
        axes.yaxis.set_major_formatter(_hundredths(""))
        axes.grid(axis="y", alpha=0.3)
    panels[-1].set_xticks(places, _short(chart.labels), rotation=45, ha="right")
    panels[-1].set_xlim(-0.5, len(places) - 0.5)
    if apart.any() and chart.panels:
        figure.legend(marks, [chart.apart_label], loc="outside lower right", frameon=False)


def figure_of(section: Section) -> Figure:
    figure = Figure((WIDTH, 3), dpi=140, layout="constrained")
    figure.suptitle(textwrap.fill(printable(section.title), 56), size=11)
    match section.chart:
        case Intervals():
            _intervals(figure, section.chart)
        case Heatmap():
            _heatmap(figure, section.chart)
        case Scatter():
            _scatter(figure, section.chart)
        case Trend():
            _trend(figure, section.chart)
    return figure


def draw(section: Section, kind: str) -> bytes:
    """The section's chart as a png, svg or pdf file."""
    # An SVG file can leave a script that no font here has to the fonts of whoever opens it.
    lettering = {
        "svg.fonttype": "none" if undrawable(section) else "path",
        "font.family": [*fonts.families(_lettering(section)), "sans-serif"],
    }
    with matplotlib.rc_context(STYLE | lettering), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph|Matplotlib currently does not support")
        figure_of(section).savefig(file := io.BytesIO(), format=kind, dpi=140)
    return file.getvalue()


def for_page(section: Section, png: bytes) -> tuple[str, bytes]:
    return ("image/svg+xml", draw(section, "svg")) if undrawable(section) else ("image/png", png)


def draw_all(result: Result, kind: str) -> dict[int, tuple[str, bytes]]:
    """For the position of each section that has a chart, a file name and its content."""
    charted = [(at, section) for at, section in enumerate(result.sections) if section.chart]
    return {
        at: (
            f"{number:02}-{re.sub(r'[^a-z0-9]+', '-', section.title.lower()).strip('-')[:60]}.{kind}",
            draw(section, kind),
        )
        for number, (at, section) in enumerate(charted, 1)
    }
