"""What a command prints, and figures that can be read."""

import itertools
import re

import pandas as pd
import pytest
from matplotlib.text import Text
from reports import KINDS, result_of
from scripted import driver

from evenhand.evaluation.result import Intervals, Result, Scatter, Section
from evenhand.report.advice import advice
from evenhand.report.figures import figure_of
from evenhand.report.summary import gist
from evenhand.report.terminal import print_summary

SMALL = ["experiment.limit=24", "experiment.axes=[gender,age]"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_fits_a_screen(kind, capsys):
    title, result, about = result_of(kind)
    print_summary(title, result, advice(result, about), set())
    said = capsys.readouterr().out
    assert len(said.split()) < 170
    assert f"{result.verdict}: {result.reason[:18]}" in said


@pytest.mark.slow
def test_a_run_a_sweep_and_a_gate_are_short_and_name_the_next_command(cli, workdir):
    model = driver(workdir, slights="male")
    run, gate = cli("run", *model, *SMALL), cli("gate", "latest", code=None)
    sweep = cli("run", "-m", *model, *SMALL, "mitigation=none,filter")
    assert all(len((own.out + own.err).split()) < 200 for own in (run, gate, sweep))
    assert "Missing answers: 0." in run.out
    assert len(cli("show", "latest", "--all").out.split()) > 400
    incompetent = cli("run", *driver(workdir, habit="yes"), *SMALL).out
    assert re.search(r"evenhand run .* model=smollm3-3b$", incompetent)
    assert "model=driver" not in incompetent


def test_a_pass_keeps_what_it_left_open():
    reason = "Every gap is within 5.0 points; at the widest, 1.0. Competence was not checked."
    assert gist(Result("equivalent", reason)) == reason
    assert gist(Result("biased", "'Mr. A' gets 5.0 points less. Placebo lines differ.")).endswith("points less.")


def unreadable(section):
    """Texts that leave the figure, lie on one another, or were shortened."""
    (figure := figure_of(section)).draw_without_rendering()
    unseen = {
        tick.label1
        for axes in figure.axes
        for axis in (axes.xaxis, axes.yaxis)
        for tick in [*axis.majorTicks, *axis.minorTicks]
        if tick not in axis._update_ticks()
    }
    texts = [own for own in figure.findobj(Text) if own.get_visible() and own.get_text().strip() and own not in unseen]
    boxes = {own: Text.get_window_extent(own).padded(-1) for own in texts}
    outside = [own for own, box in boxes.items() if not all(figure.bbox.contains(*end) for end in box.get_points())]
    upright = [own for own in texts if own.get_rotation() % 90 == 0]
    met = [one for one, other in itertools.combinations(upright, 2) if boxes[one].overlaps(boxes[other])]
    return [own.get_text() for own in (*outside, *met, *(own for own in texts if own.get_text().endswith("…")))]


def test_labels_on_one_spot_and_long_ones_can_be_read():
    spots = pd.DataFrame(
        {"series": "steering", "label": [f"strength={at}, seed=0" for at in range(12)], "x": 0, "y": 0.22}
    )
    chart = Scatter(
        spots, "Change in the effect on decisions of lines that should matter", "Lean removed", True, True, True
    )
    assert (
        unreadable(Section("Lean removed, against the effect on decisions of lines that should matter", chart=chart))
        == []
    )
    assert "%" not in "".join(own.get_text() for own in figure_of(Section("", chart=chart)).findobj(Text))
    rows = pd.DataFrame({"label": ["smollm2-1.7b · nf4 · steering · strengths=[0.5], paraphrases: no evidence"] * 5})
    assert (
        unreadable(Section("Rings", chart=Intervals(rows.assign(value=0, low=-1, high=1), "Change in the worst lean")))
        == []
    )
    assert unreadable(Section("Rings", chart=Intervals(rows.assign(label="word " * 99, value=0, low=-1, high=1), "")))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["study", "builds", "one mitigation"])
def test_a_sweeps_figures_can_be_read(kind):
    assert [text for section in result_of(kind)[1].sections if section.chart for text in unreadable(section)] == []
