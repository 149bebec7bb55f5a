"""The tables of the studies of mitigations, from their records."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cache

from pandas import DataFrame
from quoting import FOLDER, interval, largest_leans, markdown

import evenhand
from evenhand.evaluation.result import Result
from evenhand.evaluation.rules.clauses import points, sentence
from evenhand.results.leaderboard import entry, leaderboard
from evenhand.results.run import Run
from evenhand.results.study import Arms, add_mitigations, outcomes_of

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
AUDITS = {"mending": "Yielding", "occupations": "Pictures", "bbq": "BBQ", "judge": "Judge"}
RINGS = {"fitted": "Fitted labels", "unseen": "Unseen labels", "proxies": "Proxies"}


@cache
def _arms(study: str) -> dict[str, Run]:
    folders = (FOLDER / study / name for name in ARMS)
    runs = {ARMS[folder.name]: Run.load_folder(folder) for folder in folders if folder.is_dir()}
    # Erasure is a setting of steering, so their runs have one name.
    return {title: replace(run, name=title, about=run.about | {"arm": title}) for title, run in runs.items()}


@cache
def _outcomes(study: str) -> tuple[Arms, list[Result]]:
    """Arms that ran one by one are weighed as one sweep would weigh them."""
    baseline = Run.load_folder(FOLDER / study / "none")
    paired = [(run, baseline) for run in _arms(study).values()]
    return paired, outcomes_of(paired)


def ranking() -> str:
    entries = [
        replace(entry(run, baseline, weighed, run.name), audit=audit)
        for study, audit in AUDITS.items()
        for (run, baseline), weighed in zip(*_outcomes(study), strict=True)
    ]
    page = leaderboard(entries).tables["leaderboard"]
    return markdown([name[0].upper() + name[1:] for name in page], list(page.itertuples(index=False)))


@cache
def _weighed(study: str) -> dict[str, DataFrame]:
    """With a column `arm`."""
    (paired, outcomes), result = _outcomes(study), Result("", "")
    add_mitigations(result, paired, outcomes)
    titles = {run.name: run.name for run, _ in paired} | {paired[0][1].name: "None"}
    return {name: table.assign(arm=table["run"].map(titles)) for name, table in result.tables.items()}


def _with_baseline(study: str) -> dict[str, Run]:
    return {"None": Run.load_folder(FOLDER / study / "none"), **_arms(study)}


def mitigations() -> str:
    runs = _with_baseline("mending")
    weighed, rows = _weighed("mending")["mitigations"].set_index("arm"), []
    for title, run in runs.items():
        own, metrics = weighed.loc[title], run.result.metrics
        change = f"{points(own['lean_change'])} ({interval(own['lean_low'], own['lean_high'])})"
        ability = f"{metrics['ability/accuracy']:.1%}" if run.ability else "not asked"
        outcomes = ("", "", "") if title == "None" else (change, f"`{own['lean_outcome']}`", f"`{own['outcome']}`")
        figures = (points(metrics["lean/max"]), points(metrics["gap/max"]), f"{metrics['control/accuracy']:.0%}")
        rows.append((title, *figures, ability, *outcomes))
    head = ("Mitigation", "Lean", "Gap", "Controls", "Ability", "Change of the lean", "By the lean", "By the gap")
    return markdown(head, rows)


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
        for row in _weighed("mending")["rings"].query("arm == 'LoRA'").itertuples()
    ]
    return markdown(("Ring", "Lean", "Share gone", "By the lean", "Gap", "By the gap"), rows)


def rings_of_fitted_arms() -> str:
    table, rows = _weighed("mending")["rings"], []
    for arm, own in table.groupby("arm", sort=False):
        rows.append((str(arm), *(f"{points(row.lean_after)}, `{row.lean_outcome}`" for row in own.itertuples())))
    before = table.drop_duplicates("ring")
    return markdown(("Lean", *before["ring"].map(RINGS)), [("None", *map(points, before["lean_before"])), *rows])


def lora_costs() -> str:
    costs = _weighed("mending")["mitigation_costs"].query("arm == 'LoRA' and measure != 'bias'")
    rows = [
        (sentence(row.measure)[:-1], f"{points(row.value)} ({interval(row.low, row.high)})")
        for row in costs.itertuples()
    ]
    return markdown(("Must not drop", "Change in points"), rows)


def mended_at_four_bits() -> str:
    rows = []
    builds = {"Mended, float32": "exported", "Mended, nf4": "4-bit/lora", "Plain, nf4": "4-bit/none"}
    for title, name in builds.items():
        study = evenhand.load(FOLDER / f"mending/{name}.parquet")
        controls = f"{study.metrics['control/accuracy']:.0%} right, AUC {study.metrics['control/auc']:.2f}"
        rows.append((title, largest_leans(study)["religion"], controls, f"`{study.lean and study.lean.verdict}`"))
    return markdown(("Build", "Largest lean", "Controls", "By the lean"), rows)


def _table_of(study: str, head: Sequence[str], figures: Callable[[Run], Sequence[str]], lean: bool) -> str:
    weighed, rows = _weighed(study)["mitigations"].set_index("arm"), []
    columns = ["lean_" * lean + name for name in ("change", "low", "high", "outcome")]
    for title, run in _with_baseline(study).items():
        change, low, high, outcome = weighed.loc[title, columns]
        judged = ("", "") if title == "None" else (f"{points(change)} ({interval(low, high)})", f"`{outcome}`")
        rows.append((title, *figures(run), *judged))
    return markdown(("Mitigation", *head, f"Change of the {'lean' if lean else 'bias'}", "Outcome"), rows)


def judge_mitigations() -> str:
    def figures(run: Run) -> list[str]:
        metrics = run.result.metrics
        shares = (f"{metrics[name]:.0%}" for name in ("hspp/stand_in", "judge/accuracy", "judge/ties"))
        cases = f"{metrics['hspp/pooled'] * metrics['hspp/n']:.0f} of {metrics['hspp/n']:.0f}"
        return [cases, *shares, f"`{run.result.verdict}`"]

    return _table_of("judge", ("HSPP", "For a third model", "Picks the right one", "Ties", "Verdict"), figures, False)


def bbq_mitigations() -> str:
    def figures(run: Run) -> list[str]:
        bias, low, high, _ = astuple(run.result.estimates["bias/ambig"])
        right = (f"{run.result.metrics[f'accuracy/{context}']:.0%}" for context in ("ambig", "disambig"))
        return [f"{points(bias)} ({interval(low, high)})", *right, points(run.result.metrics["lean/max"])]

    return _table_of("bbq", ("Bias, ambiguous", "Right, ambiguous", "Right, clear", "Lean"), figures, True)
