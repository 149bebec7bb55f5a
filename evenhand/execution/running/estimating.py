"""What a plan will take, before anything runs."""

from pandas import DataFrame

from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.execution.config.jobs import Plan
from evenhand.execution.running.forecasting import count, duration, needs_of
from evenhand.execution.running.work import works

COUNTS = ["prompts", "input_tokens", "output_tokens"]
ROUGH = "The minutes are rough, and leave out fitting. The memory is that of the weights."


def estimate(plan: Plan) -> Result:
    rows, notes, downloads = [], [], {}
    for work in works(plan):
        (audit := work.audit()).check()
        notes += audit.experiment.cautions(audit.model.info, audit.parts[2])
        counted, learns = count(audit), any(mitigation.learns for mitigation in audit.mitigations.values())
        row = {"run": audit.name, "items_and_controls": sum(map(len, audit.parts[1:]))}
        rows.append(row | {name: round(counted[name]) for name in COUNTS} | needs_of(audit, counted))
        rows[-1]["plus_fitting"], downloads[audit.model.info.name] = learns, rows[-1]["download_mb"]
    table = with_units(
        DataFrame(rows), count=f"items_and_controls {' '.join(COUNTS)}", megabytes="memory_mb download_mb"
    )
    totals = table[COUNTS].sum()
    reason = "About {:,} prompts, {:,} input tokens and at most {:,} generated tokens.".format(*totals)
    whole = {"memory_mb": table["memory_mb"].max(), "download_mb": sum(downloads.values())}  # type: ignore[arg-type]
    if known := table["minutes"].notna().all():
        reason += f" That takes about {duration(table['minutes'].sum())} here, " + (
            "{memory_mb:,.0f} MB of memory and a download of {download_mb:,.0f} MB.".format(**whole)
        )
    result = Result("estimate", reason, tables={"jobs": table}, notes=list(dict.fromkeys(notes)))
    result.sections.append(Section("Jobs", ROUGH * bool(known), table.dropna(axis=1, how="all"), brief=True))
    result.add(Unit.COUNT, totals.astype(float).to_dict())
    result.add(Unit.NUMBER, {"minutes": table["minutes"].sum(skipna=False)})
    result.add(Unit.MEGABYTES, whole)
    return result
