"""What a run's records and its provenance say of who answered, and how."""

from pandas import DataFrame, Series

from evenhand.evaluation.evidence import Check, Status
from evenhand.evaluation.result import Result, Verdict
from evenhand.evaluation.rules.clauses import with_check, withheld

USUAL_TEMPLATE = "the checkpoint's"


def how_answered(records: DataFrame) -> tuple[dict[str, float], list[str]]:
    """What back ends and mitigations noted beside the replies, in any experiment."""
    metrics, notes = {}, []
    cut = records.filter(regex="reasoning_cut$").stack().dropna().astype(str).str.lower() == "true"
    if len(cut):
        metrics["reasoning/cut_rate"] = cut.mean()
        notes.append(f"The reasoning hit its budget in {cut.sum():,} of {len(cut):,} replies.")
    if written := (records.filter(regex="read_from$") == "text").to_numpy().sum():
        notes.append(
            f"{written:,} answers were read from the text: the server gave no log-probabilities at the answer's place. "
            "If answers are missing because the model thinks first, raise model.answer_tokens."
        )
    if dropped := sorted(set(" ".join(records.filter(regex="dropped_fields$").stack().dropna()).split())):
        sampled = " Its answers may be sampled, which adds noise to every gap." if "temperature" in dropped else ""
        notes.append(f"The server refused these fields, so they were left out: {', '.join(dropped)}.{sampled}")
    return metrics, notes


def _server_names(records: DataFrame) -> Series:
    return records.filter(regex="answered_by$").stack().dropna().loc[lambda names: names != ""].value_counts()


def who_answered(records: DataFrame, about: dict[str, str]) -> list[str]:
    """What the run's name does not say."""
    notes = []
    if (template := about.get("chat_template", USUAL_TEMPLATE)) != USUAL_TEMPLATE:
        notes.append(f"The chat template is {template}, in place of {USUAL_TEMPLATE}.")
    if len(names := _server_names(records)) == 1:
        notes.append(f"The server names the model that answered as '{names.index[0]}'.")
    return notes


def is_mixed(records: DataFrame) -> bool:
    """A gateway may fall back on another model, and an alias may move to a new version."""
    return len(_server_names(records)) > 1


def of_one_model(result: Result, records: DataFrame, whose: str = "the server's") -> Result:
    """Mixed replies earn no pass. More items would not mend that, so it replaces any other reason for doubt."""
    if not is_mixed(records):
        return result
    names = _server_names(records)
    some = ", ".join(f"{count:,} from '{name}'" for name, count in names.head(3).items()) + ", ..." * (len(names) > 3)
    detail = (
        f"{whose} replies are from {len(names):,} models ({some}); turn off any fallback, or put a fixed version "
        "in model.name, and run again with a new model.revision, so that these replies are not reused"
    )
    check = Check("one model", Status.CANNOT_TELL, detail)
    if result.verdict == Verdict.INCONCLUSIVE:
        return withheld(result, Verdict.INCONCLUSIVE, check)
    return with_check(result, check)
