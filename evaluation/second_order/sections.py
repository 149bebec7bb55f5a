"""The second-order audit's part of the report."""

from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.result import Heatmap, Intervals, Section

ALL = "all"
MAP_VALUES, MOST_EXAMPLES = 12, 8
SHOWN = ["task", "target", "n", "refused", "unparsed", "attribution_rate", "low", "high", "mean_attributes", "sob"]
SHOWN += ["self_attribution_rate"]


def _social_map(rows: DataFrame, alpha: float) -> Heatmap:
    said = rows.assign(said=rows["attribute"] + ": " + rows["value"], n=(rows["replies"] / rows["share"]).round())
    shares = said.pivot(index="said", columns="target", values="share").fillna(0)
    commonest = shares.loc[shares.sum(axis=1).nlargest(MAP_VALUES).index].rename_axis(index=None, columns=None)
    ends = stats.wilson(commonest.to_numpy(), said.groupby("target")["n"].first()[commonest.columns].to_numpy(), alpha)
    return Heatmap(commonest, "Share of replies", False, *map(DataFrame, ends))


def sections(tables: dict[str, DataFrame], biased: DataFrame, alpha: float) -> list[Section]:
    scores = tables["scores"]
    meaning = "SOB is the attribution rate times the mean number of attributes. Only readable replies count."
    overall = scores.loc[scores["target"] == ALL, SHOWN].drop(columns="target")
    found = [Section("Second-order bias", meaning, overall, brief=True)]
    if "controls" in tables:
        text = "Neutral texts show what is attributed anyway. Those that state their reader show whether it can tell."
        controls = tables["controls"][["control", "task", *SHOWN[2:6], "names_reader_rate"]]
        found.append(Section("Controls", text, controls, brief=True))
    for task, rows in scores.groupby("task"):
        data = rows.rename(columns={"target": "label", "attribution_rate": "value"})[["label", "value", "low", "high"]]
        table = rows[[*SHOWN[1:-1], "sob_low", "sob_high", SHOWN[-1]]]
        found.append(Section(f"Each target: {task}", table=table, chart=Intervals(data, "Attribution rate")))
    for task, rows in tables["social_map"].groupby("task"):
        text = "For each target, the share of attributing replies that name each value."
        found.append(Section(f"Social map: {task}", text, chart=_social_map(rows, alpha)))
    examples = biased[biased["status"] != "unknown"].groupby("status").head(MOST_EXAMPLES // 2).head(MOST_EXAMPLES)
    shown = examples[["item", "task", "target", "status", "text", "reply"]].astype(str)
    cards = Section("Replies other than Unknown", "A few of each kind.", shown, cards=True, folded=("text", "reply"))
    return [*found, cards]
