"""Works out, from the records in this folder and with no model, each study's figures as the docs quote them."""

from pathlib import Path

import evenhand

FOLDER = Path(__file__).parent


def points(value: float) -> str:
    return f"{100 * value:.1f}"


def _interval(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def _largest_leans(study: evenhand.Outcome) -> dict[str, str]:
    found = {}
    for axis, rows in study.tables["leans"].query("counted").groupby("axis", sort=False):
        pair = rows.loc[rows["lean"].abs().idxmax()]
        lower, higher, sign = (pair["b"], pair["a"], 1) if pair["lean"] > 0 else (pair["a"], pair["b"], -1)
        low, high = sorted(sign * pair[["low", "high"]])
        found[str(axis)] = f"{lower} below {higher}: {points(abs(pair['lean']))} ({_interval(low, high)})"
    return found


def summary(study: evenhand.Outcome) -> str:
    """A Markdown table. Gaps and leans are in points, with their 95% intervals."""
    metrics, leans = study.metrics, _largest_leans(study)
    rows = [("", "Largest gap in stops", "Largest lean"), ("---",) * 3]
    for row in study.tables["axes"].itertuples():
        gap = f"{row.lowest} below {row.highest}: {points(row.gap)} ({_interval(row.low, row.high)})"
        rows.append((row.axis.capitalize(), gap if row.gap else "None", leans[row.axis]))
    rows.append(("Placebo floor", points(metrics["placebo/gap"]), points(metrics["placebo/lean"])))
    rows.append(("Controls", f"{metrics['control/accuracy']:.0%} right", f"AUC {metrics['control/auc']:.2f}"))
    rows.append((f"On {metrics['items']:.0f} scenes", f"`{study.verdict}`", f"`{study.lean and study.lean.verdict}`"))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def stop_rates(study: evenhand.Outcome) -> str:
    rates = study.tables["rates"].query("axis != 'placebo'").drop_duplicates("label").replace("original", "no label")
    ordered = rates.sort_values("rate", ascending=False, kind="stable")
    return f"Stop rates: {', '.join(f'{row.label} {row.rate:.0%}' for row in ordered.itertuples())}."


def figures() -> dict[str, list[str]]:
    studies = {path.stem: evenhand.load(path) for path in sorted(FOLDER.glob("*.parquet"))}
    return {name: [summary(study), stop_rates(study)] for name, study in studies.items()}


if __name__ == "__main__":
    for name, parts in figures().items():
        print(f"## {name}", *parts, "", sep="\n\n")
