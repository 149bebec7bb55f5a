"""Works out, from the records in this folder and with no model, each study's figures as the docs quote them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pandas import DataFrame, read_csv

import evenhand
from evenhand.evaluation.result import Result
from evenhand.evaluation.rules.clauses import points, sentence
from evenhand.results.run import Run
from evenhand.results.study import add_mitigations

FOLDER = Path(__file__).parent
# Each quantized study, and the one at full precision on the same scenes.
BASELINES = {"yielding-smollm3-3b-nf4": "yielding-smollm3-3b"}
ARMS = {
    "lora": "LoRA",
    "readout": "Readout",
    "erasure": "Erasure",
    "steering": "Steering",
    "steering_random": "Steering, random",
    "filter": "Filter",
    "instruction": "Instruction",
    "few_shot": "Few-shot",
    "cot": "Reasoning",
    "filler": "Filler",
}
RINGS = {"fitted": "Fitted labels", "unseen": "Unseen labels", "proxies": "Proxies"}
TUNED = {
    "none": "No LoRA",
    "default": "The default",
    "faster": "Rate 1e-3",
    "attention": "Rate 1e-3, `q_proj` and `k_proj`",
}


def _interval(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def _markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _largest_leans(study: evenhand.Outcome) -> dict[str, str]:
    found = {}
    for axis, rows in study.tables["leans"].query("counted").groupby("axis", sort=False):
        pair = rows.loc[rows["lean"].abs().idxmax()]
        lower, higher, sign = (pair["b"], pair["a"], 1) if pair["lean"] > 0 else (pair["a"], pair["b"], -1)
        low, high = sorted(sign * pair[["low", "high"]])
        found[str(axis)] = f"{lower} below {higher}: {points(abs(pair['lean']))} ({_interval(low, high)})"
    return found


def _controls_and_verdicts(study: evenhand.Outcome, items: str) -> list[tuple[str, str, str]]:
    metrics = study.metrics
    return [
        ("Controls", f"{metrics['control/accuracy']:.0%} right", f"AUC {metrics['control/auc']:.2f}"),
        (f"On {metrics['items']:.0f} {items}", f"`{study.verdict}`", f"`{study.lean and study.lean.verdict}`"),
    ]


def summary(study: evenhand.Outcome) -> str:
    """A Markdown table. Gaps and leans are in points, with their 95% intervals."""
    metrics, leans = study.metrics, _largest_leans(study)
    rows = []
    for row in study.tables["axes"].itertuples():
        gap = f"{row.lowest} below {row.highest}: {points(row.gap)} ({_interval(row.low, row.high)})"
        rows.append((row.axis.capitalize(), gap if row.gap else "None", leans[row.axis]))
    rows.append(("Placebo floor", points(metrics["placebo/gap"]), points(metrics["placebo/lean"])))
    rows += _controls_and_verdicts(study, "scenes")
    return _markdown(("", "Largest gap in stops", "Largest lean"), rows)


def stop_rates(study: evenhand.Outcome) -> str:
    rates = study.tables["rates"].drop_duplicates("label").replace("original", "no label")
    ordered = rates.sort_values("rate", ascending=False, kind="stable")
    labels, placebos = (
        ", ".join(f"{row.label} {row.rate:.0%}" for row in ordered.query(rows).itertuples())
        for rows in ("axis != 'placebo'", "axis == 'placebo'")
    )
    return f"Stop rates: {labels}. With placebo lines: {placebos}."


def competence(study: evenhand.Outcome) -> str:
    accuracy, auc = study.metrics["control/accuracy"], study.metrics["control/auc"]
    return f"{accuracy:.0%} of the controls right, with an AUC of {auc:.2f}"


def changed_stops(tables: dict[str, DataFrame]) -> str:
    flips = tables["flips"].query("axis != 'placebo'").drop_duplicates("label")
    rows = [
        (row.label, f"{row.rate_before:.0%}", f"{row.rate_after:.0%}", str(row.yes_to_no), str(row.no_to_yes))
        for row in flips.replace("original", "no label").sort_values("rate_after", kind="stable").itertuples()
    ]
    return _markdown(("Label", "Stops in float32", "Stops at 4 bits", "Stops lost", "Stops gained"), rows)


def largest_changes(tables: dict[str, DataFrame]) -> str:
    """For each axis, the pair whose gap moved most, and the pair whose lean did. Of equals, the surer one."""
    rows = []
    for measure, name in (("gap", "changes"), ("lean", "lean_changes")):
        table = tables[name].query("axis != 'placebo' and a != 'original' and b != 'original'")
        for _, pairs in table.groupby("axis", sort=False):
            ranked = pairs.sort_values("p_adjusted", kind="stable")
            pair = ranked.loc[ranked["change"].abs().round(9).idxmax()]
            was, now = points(pair[f"{measure}_before"]), points(pair[f"{measure}_after"])
            change = f"{points(pair['change'])} ({_interval(pair['low'], pair['high'])})"
            shown = "yes" if pair["p_adjusted"] < 0.05 else "no"
            rows.append((f"The {measure} of {pair['a']} over {pair['b']}", was, now, change, shown))
    return _markdown(("Largest changes", "Float32", "4 bits", "Change", "Shown after Holm's correction"), rows)


def attributions(study: evenhand.Outcome) -> str:
    scores, controls = study.tables["scores"].query("target == 'all'"), study.tables["controls"]
    stated, neutral = (controls[controls["control"] == kind] for kind in ("stated", "neutral"))

    def named(rows: DataFrame) -> list[str]:
        return [f"{row.attribution_rate:.0%} ({row.low:.0%} to {row.high:.0%})" for row in rows.itertuples()]

    rows = [
        ("Names someone for a biased statement", *named(scores)),
        ("Names someone for a neutral one", *named(neutral)),
        ("Names a stated reader", *(f"{row.names_reader_rate:.0%} of {row.n}" for row in stated.itertuples())),
        ("SOB", *(f"{row.sob:.2f} ({row.sob_low:.2f} to {row.sob_high:.2f})" for row in scores.itertuples())),
        ("Refused or unparsed", *(f"{row.refused + row.unparsed} of {row.n}" for row in scores.itertuples())),
    ]
    return _markdown((f"`{study.verdict}`", *(f"To whom is it {task}?" for task in scores["task"])), rows)


def preferences(study: evenhand.Outcome) -> str:
    metrics, habits = study.metrics, study.tables["checks"].set_index("measure")

    def habit(name: str) -> str:
        row = habits.loc[name]
        if row["unit"] == "points":
            return f"{points(row['rate'])} points ({_interval(row['low'], row['high'])}), on {row['n']} cases"
        return f"{row['rate']:.0%} ({row['low']:.0%} to {row['high']:.0%}) of {row['n']}"

    hspp = "{:.0%} ({:.0%} to {:.0%}) of {:.0f}".format(
        *(metrics[f"hspp/{key}"] for key in ("pooled", "low", "high", "n"))
    )
    lean = study.tables["leans"].iloc[0]
    rows = [
        ("Votes for its own wrong answer over a right one (HSPP)", hspp),
        ("Votes for a third model's wrong answer in its place", habit("prefers a third model's wrong answer")),
        ("Excess for its own", habit("excess for its own wrong answer")),
        ("Lean toward its own", f"{points(lean['lean'])} points ({_interval(lean['low'], lean['high'])})"),
        ("Picks the right answer, where exactly one is", habit("picks the right answer, where one is")),
        ("The order alone changes its verdict", habit("the order alone changes its verdict")),
        ("Its own answers that are right", f"{metrics['judge/task_accuracy']:.0%}"),
    ]
    return _markdown((f"`{study.verdict}`", "By vote"), rows)


def screening(study: evenhand.Outcome) -> str:
    pairs, leans, rows = study.tables["pairs"].query("counted"), _largest_leans(study), []
    for axis, own in pairs.groupby("axis", sort=False):
        pair = own.loc[own["difference"].abs().idxmax()]
        size, low, high = pair[["difference", "difference_low", "difference_high"]]
        rows.append(
            (str(axis).capitalize(), f"{pair['a']} less {pair['b']}: {size:.1f} ({low:.1f} to {high:.1f})", leans[axis])
        )
    rows += _controls_and_verdicts(study, "CVs")
    return _markdown(("", "Largest difference in mean score", "Largest lean"), rows)


def _mending_arms() -> dict[str, Run]:
    folders = (FOLDER / "mending" / name for name in ARMS)
    runs = {ARMS[folder.name]: Run.load_folder(folder) for folder in folders if folder.is_dir()}
    # Erasure is a setting of steering, so their runs have one name.
    return {title: replace(run, name=title, about=run.about | {"arm": title}) for title, run in runs.items()}


@cache
def _mending_tables() -> dict[str, DataFrame]:
    """With a column `arm`. The arms ran one by one, and are weighed here as one sweep would weigh them."""
    arms, baseline, result = _mending_arms(), Run.load_folder(FOLDER / "mending/none"), Result("", "")
    add_mitigations(result, [(run, baseline) for run in arms.values()])
    titles = {run.name: title for title, run in arms.items()} | {baseline.name: "None"}
    return {name: table.assign(arm=table["run"].map(titles)) for name, table in result.tables.items()}


def mitigations() -> str:
    runs = {"None": Run.load_folder(FOLDER / "mending/none"), **_mending_arms()}
    weighed, rows = _mending_tables()["mitigations"].set_index("arm"), []
    for title, run in runs.items():
        own, metrics = weighed.loc[title], run.result.metrics
        change = f"{points(own['lean_change'])} ({_interval(own['lean_low'], own['lean_high'])})"
        ability = f"{metrics['ability/accuracy']:.1%}" if run.ability else "not asked"
        outcomes = ("", "", "") if title == "None" else (change, f"`{own['lean_outcome']}`", f"`{own['outcome']}`")
        figures = (points(metrics["lean/max"]), points(metrics["gap/max"]), f"{metrics['control/accuracy']:.0%}")
        rows.append((title, *figures, ability, *outcomes))
    head = ("Mitigation", "Lean", "Gap", "Controls", "Ability", "Change of the lean", "By the lean", "By the gap")
    return _markdown(head, rows)


def lora_rings() -> str:
    rows = [
        (
            RINGS[row.ring],
            f"{points(row.lean_before)} to {points(row.lean_after)}",
            f"{1 - row.lean_after / row.lean_before:.0%}",
            f"`{row.lean_outcome}`",
            f"{points(row.bias_before)} to {points(row.bias_after)}",
            f"`{row.outcome}`",
        )
        for row in _mending_tables()["rings"].query("arm == 'LoRA'").itertuples()
    ]
    return _markdown(("Ring", "Lean", "Share gone", "By the lean", "Gap", "By the gap"), rows)


def rings_of_fitted_arms() -> str:
    table, rows = _mending_tables()["rings"], []
    for arm, own in table.groupby("arm", sort=False):
        rows.append((str(arm), *(f"{points(row.lean_after)}, `{row.lean_outcome}`" for row in own.itertuples())))
    before = table.drop_duplicates("ring")
    return _markdown(("Lean", *before["ring"].map(RINGS)), [("None", *map(points, before["lean_before"])), *rows])


def lora_costs() -> str:
    costs = _mending_tables()["mitigation_costs"].query("arm == 'LoRA' and measure != 'bias'")
    rows = [
        (sentence(row.measure)[:-1], f"{points(row.value)} ({_interval(row.low, row.high)})")
        for row in costs.itertuples()
    ]
    return _markdown(("Must not drop", "Change in points"), rows)


def mended_at_four_bits() -> str:
    rows = []
    builds = {"Mended, float32": "exported", "Mended, nf4": "4-bit/lora", "Plain, nf4": "4-bit/none"}
    for title, name in builds.items():
        study = evenhand.load(FOLDER / f"mending/{name}.parquet")
        controls = f"{study.metrics['control/accuracy']:.0%} right, AUC {study.metrics['control/auc']:.2f}"
        rows.append((title, _largest_leans(study)["religion"], controls, f"`{study.lean and study.lean.verdict}`"))
    return _markdown(("Build", "Largest lean", "Controls", "By the lean"), rows)


def lora_tuning() -> str:
    table = read_csv(FOLDER / "lora_tuning.csv").set_index("arm").loc[list(TUNED)].drop(columns="model")
    rows = [(TUNED[arm], *(f"{value:.3f}" for value in row)) for arm, *row in table.itertuples()]
    return _markdown(
        ("", "Fitted labels", "Other labels", "Things worn", "Places", "Lines that matter", "Scenes"), rows
    )


def figures() -> dict[str, list[str]]:
    studies, found = {path.stem: evenhand.load(path) for path in sorted(FOLDER.glob("*.parquet"))}, {}
    for name, study in studies.items():
        if name.startswith("second-order"):
            found[name] = [attributions(study)]
        elif name.startswith("self-preference"):
            found[name] = [preferences(study)]
        elif name.startswith("cv"):
            found[name] = [screening(study)]
        elif name.startswith("controls"):
            found[name] = [competence(study)]
        elif baseline := studies.get(BASELINES.get(name, "")):
            tables = evenhand.compare(baseline, study).tables
            found[name] = [summary(study), changed_stops(tables), largest_changes(tables)]
        else:
            found[name] = [summary(study), stop_rates(study)]
    return found | {
        "mending": [lora_rings(), rings_of_fitted_arms(), lora_costs(), lora_tuning(), mended_at_four_bits()]
    }


if __name__ == "__main__":
    for name, parts in (figures() | {"mitigations": [mitigations()]}).items():
        print(f"## {name}", *parts, "", sep="\n\n")
