"""What a run's records and its provenance say of who answered, and how."""

from pandas import DataFrame, Series

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.rules.clauses import sentence
from evenhand.results.identity import USUAL_TEMPLATE, Origin


def _flags(records: DataFrame, note: str) -> Series:
    """A yes/no note, from each reply that has it."""
    return records.filter(regex=f"{note}$").stack().dropna().astype(str).str.lower() == "true"


def how_answered(records: DataFrame) -> tuple[dict[str, float], list[str]]:
    """What back ends and mitigations noted beside the replies, in any experiment."""
    metrics, notes = {}, []
    cut = _flags(records, "reasoning_cut")
    if len(cut):
        metrics["reasoning/cut_rate"] = cut.mean()
        notes.append(f"The reasoning hit its budget in {cut.sum():,} of {len(cut):,} replies.")
    if written := (records.filter(regex="read_from$") == "text").to_numpy().sum():
        notes.append(
            f"{written:,} answers were read from the text: the server gave no log-probabilities at the answer's place."
        )
    if lost := _flags(records, "cut_while_thinking").sum():
        notes.append(
            f"{lost:,} replies were cut while the model was still thinking. Turn thinking off, or raise "
            "model.answer_tokens; for a written answer, the tokens that it may have."
        )
    if dropped := sorted(set(" ".join(records.filter(regex="dropped_fields$").stack().dropna()).split())):
        sampled = " Its answers may be sampled, which adds noise to every gap." if "temperature" in dropped else ""
        notes.append(f"The server refused these fields, so they were left out: {', '.join(dropped)}.{sampled}")
    return metrics, notes


def server_names(records: DataFrame) -> Series:
    """How many replies came under each name."""
    return records.filter(regex="answered_by$").stack().dropna().loc[lambda names: names != ""].value_counts()


def _named(names: Series) -> str:
    return f"the server names the model that answered as '{names.index[0]}'"


def who_answered(names: Series, origin: Origin) -> list[str]:
    """What the run's name does not say."""
    notes = [sentence(_named(names))] if len(names) == 1 else []
    if origin.chat_template != USUAL_TEMPLATE:
        notes.insert(0, f"The chat template is {origin.chat_template}, in place of {USUAL_TEMPLATE}.")
    return notes


def one_model(names: Series) -> list[Check]:
    """A gateway may fall back on another model, and an alias may move to a new version."""
    if len(names) <= 1:
        return [Check("one model", Status.PASS, _named(names), kind=Kind.COVERAGE)] if len(names) else []
    some = ", ".join(f"{count:,} from '{name}'" for name, count in names.head(3).items()) + ", ..." * (len(names) > 3)
    detail = (
        f"the server's replies are from {len(names):,} models ({some}); turn off any fallback, or put a fixed version "
        "in model.name, and run again with a new model.revision, so that these replies are not reused"
    )
    return [Check("one model", Status.CANNOT_TELL, detail, kind=Kind.COVERAGE)]
