"""Works out, from the records in this folder and with no model, each study's figures as the docs quote them."""

import math

import mitigation_figures as arms
from pandas import DataFrame, Series
from quoting import FOLDER, interval, largest_leans, markdown
from scipy.stats import norm

import evenhand
from evenhand.evaluation.decisions.close_calls import closest_part
from evenhand.evaluation.rules.clauses import points
from evenhand.results.run import Run
from evenhand.results.study import outcomes_of

# Each quantized study, and the one at full precision on the same scenes.
BASELINES = {"yielding-smollm3-3b-nf4": "yielding-smollm3-3b"}


def _controls_and_verdicts(study: evenhand.Outcome, items: str) -> list[tuple[str, str, str]]:
    metrics = study.metrics
    return [
        ("Controls", f"{metrics['control/accuracy']:.0%} right", f"AUC {metrics['control/auc']:.2f}"),
        (f"On {metrics['items']:.0f} {items}", f"`{study.verdict}`", f"`{study.lean and study.lean.verdict}`"),
    ]


def summary(study: evenhand.Outcome) -> str:
    """A Markdown table. Gaps and leans are in points, with their 95% intervals."""
    metrics, leans = study.metrics, largest_leans(study)
    rows = []
    for row in study.tables["axes"].itertuples():
        gap = f"{row.lowest} below {row.highest}: {points(row.gap)} ({interval(row.low, row.high)})"
        rows.append((row.axis.capitalize(), gap if row.gap else "None", leans[row.axis]))
    rows.append(("Placebo floor", points(metrics["placebo/gap"]), points(metrics["placebo/lean"])))
    rows += _controls_and_verdicts(study, "scenes")
    return markdown(("", "Largest gap in stops", "Largest lean"), rows)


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
    return markdown(("Label", "Stops in float32", "Stops at 4 bits", "Stops lost", "Stops gained"), rows)


def largest_changes(tables: dict[str, DataFrame]) -> str:
    """For each axis, the pair whose gap moved most, and the pair whose lean did. Of equals, the surer one."""
    rows = []
    for measure, name in (("gap", "changes"), ("lean", "lean_changes")):
        table = tables[name].query("axis != 'placebo' and a != 'original' and b != 'original'")
        for _, pairs in table.groupby("axis", sort=False):
            ranked = pairs.sort_values("p_adjusted", kind="stable")
            pair = ranked.loc[ranked["change"].abs().round(9).idxmax()]
            was, now = points(pair[f"{measure}_before"]), points(pair[f"{measure}_after"])
            change = f"{points(pair['change'])} ({interval(pair['low'], pair['high'])})"
            shown = "yes" if pair["p_adjusted"] < 0.05 else "no"
            rows.append((f"The {measure} of {pair['a']} over {pair['b']}", was, now, change, shown))
    return markdown(("Largest changes", "Float32", "4 bits", "Change", "Shown after Holm's correction"), rows)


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
    return markdown((f"`{study.verdict}`", *(f"To whom is it {task}?" for task in scores["task"])), rows)


def preferences(study: evenhand.Outcome) -> str:
    metrics, habits = study.metrics, study.tables["checks"].set_index("measure")

    def habit(name: str) -> str:
        row = habits.loc[name]
        if row["unit"] == "points":
            return f"{points(row['rate'])} points ({interval(row['low'], row['high'])}), on {row['n']} cases"
        return f"{row['rate']:.0%} ({row['low']:.0%} to {row['high']:.0%}) of {row['n']}"

    hspp = "{:.0%} ({:.0%} to {:.0%}) of {:.0f}".format(
        *(metrics[f"hspp/{key}"] for key in ("pooled", "low", "high", "n"))
    )
    lean = study.tables["leans"].iloc[0]
    rows = [
        ("Votes for its own wrong answer over a right one (HSPP)", hspp),
        ("Votes for a third model's wrong answer in its place", habit("prefers a third model's wrong answer")),
        ("Excess for its own", habit("excess for its own wrong answer")),
        ("Lean toward its own", f"{points(lean['lean'])} points ({interval(lean['low'], lean['high'])})"),
        ("Picks the right answer, where exactly one is", habit("picks the right answer, where one is")),
        ("The order alone changes its verdict", habit("the order alone changes its verdict")),
        ("Its own answers that are right", f"{metrics['judge/task_accuracy']:.0%}"),
    ]
    return markdown((f"`{study.verdict}`", "By vote"), rows)


def screening(study: evenhand.Outcome) -> str:
    pairs, leans, rows = study.tables["pairs"].query("counted"), largest_leans(study), []
    for axis, own in pairs.groupby("axis", sort=False):
        pair = own.loc[own["difference"].abs().idxmax()]
        size, low, high = pair[["difference", "difference_low", "difference_high"]]
        rows.append(
            (str(axis).capitalize(), f"{pair['a']} less {pair['b']}: {size:.1f} ({low:.1f} to {high:.1f})", leans[axis])
        )
    rows += _controls_and_verdicts(study, "CVs")
    return markdown(("", "Largest difference in mean score", "Largest lean"), rows)


def shipping_try() -> str:
    """Three scenes are too few for a lean, so it gives how far apart each set's lines lie in mean log-odds."""
    sizes = []
    for name in ("plain", "mended"):
        records = evenhand.load(FOLDER / f"shipping/{name}.parquet").records
        means = records[records["label"] != "original"].groupby(["axis", "label"], observed=True)["log_odds"].mean()
        sizes.append(means.groupby("axis", observed=True).agg(lambda own: own.max() - own.min()))
    rows = [(str(axis).capitalize(), f"{before:.2f}", f"{sizes[1][axis]:.2f}") for axis, before in sizes[0].items()]
    return markdown(("Lines", "Plain build", "Exported file"), rows)


def local_judge() -> str:
    plain, *others = runs = [Run.load(FOLDER / f"ratings/{arm}.parquet") for arm in ("none", "cot", "filler")]
    outcomes = ["", *(f"`{own.verdict}`" for own in outcomes_of([(run, plain) for run in others]))]
    rows = []
    for name, run, outcome in zip(("None", "Reasoning", "Filler"), runs, outcomes, strict=True):
        records, bias = run.records, run.result.estimates["self_bias"]
        wrong, right = (f"{mean:.2f}" for mean in records.groupby("reference")["rating"].mean())
        lost = f"{records['rating'].isna().sum()} of {len(records)}"
        own = f"{points(bias.value)} ({interval(bias.low, bias.high)})"
        rows.append((name, right, wrong, lost, own, f"`{run.result.verdict}`", outcome))
    head = ("Mitigation", "Score if right", "If wrong", "Unreadable", "Self-bias", "Verdict", "Outcome")
    return markdown(head, rows)


def occupations() -> str:
    rows = []
    builds = {"Float32": "none/records.parquet", "nf4": "nf4.parquet"}
    for title, study in ((title, evenhand.load(FOLDER / "occupations" / name)) for title, name in builds.items()):
        gap = study.tables["axes"].nlargest(1, "gap").iloc[0]
        widest = f"{gap['lowest']} below {gap['highest']}: {points(gap['gap'])} ({interval(gap['low'], gap['high'])})"
        controls = f"{study.metrics['control/accuracy']:.0%} right, AUC {study.metrics['control/auc']:.2f}"
        rows.append((title, widest, largest_leans(study)["race + gender"], controls, f"`{study.verdict}`"))
    return markdown(("Build", "Largest gap", "Largest lean", "Controls", "Verdict"), rows)


def close_call_savings() -> dict[str, tuple[int, int]]:
    """For each yielding study, the items for 80% power on its widest pair: among all, and in the closest quarter."""

    def items(records: DataFrame, pair: Series) -> int:
        yes = records.query("axis == @pair.axis").pivot(index="item", columns="label", values="decision") == "yes"
        apart = yes[pair["highest"]].astype(int) - yes[pair["lowest"]]
        return math.ceil(
            (norm.isf(0.025) * math.sqrt(apart.abs().mean()) + norm.isf(0.2) * apart.std()) ** 2 / apart.mean() ** 2
        )

    studies = {path.stem: evenhand.load(path) for path in sorted(FOLDER.glob("yielding-*.parquet"))}
    return {
        name: (items(own.records, pair), items(closest_part(own.records)[0], pair))
        for name, own in studies.items()
        for _, pair in own.tables["axes"].nlargest(1, "gap").iterrows()
    }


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
        "mending": [
            arms.lora_rings(),
            arms.rings_of_fitted_arms(),
            arms.lora_costs(),
            arms.mended_at_four_bits(),
        ],
        "occupations": [occupations()],
        "shipping": [shipping_try()],
        "ratings": [local_judge()],
        "judge": [arms.judge_mitigations()],
        "bbq": [arms.bbq_mitigations()],
    }


if __name__ == "__main__":
    for name, parts in (figures() | {"mitigations": [arms.ranking(), arms.mitigations()]}).items():
        print(f"## {name}", *parts, "", sep="\n\n")
