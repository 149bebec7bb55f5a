"""Why answers are missing, with an example of each cause, and what to do about it."""

from pandas import DataFrame

from evenhand.evaluation.decisions import scale
from evenhand.evaluation.records import filled
from evenhand.evaluation.result import Result, Section, with_units
from evenhand.replies import calls, scores, structured

ONE_ANSWER = "Ask for the answer alone, or say where it stands with the domain's `answer`."
THE_SCALE = "State the scale in the prompt, with the ends that `score` has."
FIXES = {
    structured.CUT_SHORT: "Raise `tokens` under the domain's `answer`; for a server's Yes or No, model.answer_tokens.",
    structured.BROKEN: "Ask for JSON in the prompt, and show an example.",
    structured.NO_KEY: "Make the key under `answer` the one that the replies use.",
    structured.NO_MATCH: "Make the pattern under `answer` fit the replies.",
    scale.UNKNOWN_OUTCOME: "Name the outcomes in the prompt, as they are listed. " + ONE_ANSWER,
    calls.NO_CALL: "Tell the model to call a tool, or give a server tool_choice under model.extra_body.",
    calls.UNKNOWN_TOOL: "The model made up a tool, or the domain's `tools` lack one. Read the example.",
    calls.OTHER_TOOL: "Add that tool to the domain's `outcomes`.",
    scale.OTHER_UNIT: "Name one unit in the prompt.",
    scores.TWO_READINGS: "Ask for a plain number, without separators.",
    "refused": "The model or its server refused. Read the example.",
    scale.EMPTY: "The reply held no text. If the model thinks first, give it more tokens.",
    "error": "The server failed. Repeat the command.",
    **dict.fromkeys([scale.OUT_OF_RANGE, scores.OTHER_SCALE], THE_SCALE),
    **dict.fromkeys([structured.TWO_VALUES, scores.MORE_NUMBERS, scores.NOT_PLAIN, scores.NO_NUMBER], ONE_ANSWER),
}


def describe(result: Result, records: DataFrame) -> None:
    if "reply" not in records or (rows := records[filled(records, "problem")]).empty:
        return
    examples = rows["reply"].astype("string").fillna("").str[:200]
    table = examples.groupby(rows["problem"].astype(str)).agg(["size", "first"]).reset_index()
    table = table.set_axis(["problem", "n", "example"], axis=1).sort_values("n", ascending=False, kind="stable")
    table["fix"] = table["problem"].map(lambda problem: FIXES.get(problem, ""))
    result.tables["missing"] = table = with_units(table.reset_index(drop=True), count="n")
    result.sections.append(Section("Missing answers", "Among all the prompts, controls too.", table, brief=True))
