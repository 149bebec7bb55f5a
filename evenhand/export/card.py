"""The model card of an exported model: its audit, its rings and its costs."""

from pathlib import Path

import yaml
from pandas import Series

from evenhand.evaluation.result import Result
from evenhand.export.mended_model import Shipped
from evenhand.report.documents import markdown_table, markdown_text
from evenhand.results.comparison import compare
from evenhand.results.run import Run
from evenhand.results.tradeoffs import RINGS

NOT_WEIGHED = (
    "This run was not beside a baseline, so nothing here shows that the mitigation helped, or what it cost. "
    "Run it in a sweep with mitigation=none, and export it again."
)
LIMITS = (
    "The figures hold for these items, words and answers, and are no proof that the model is fair or safe. "
    "Half of the audit's items were used to fit and choose the change, "
    "and Evenhand leaves those out when it audits this export."
)
SAME_SCORES = "Every prompt has the very score that it had in the run."
RING_COLUMNS = ["ring", "outcome", "bias_before", "bias_after", "lean_outcome", "lean_before", "lean_after"]


def _said(result: Result) -> list[str]:
    lines = [f"By decisions, **{result.verdict}**: {markdown_text(result.reason)}"]
    if result.lean:
        lines.append(f"By the lean, **{result.lean.verdict}**: {markdown_text(result.lean.reason)}")
    return lines


def _moves(run: Run, audited: Run) -> Series:
    """How far each prompt's log-odds lie from the run's. NaN where either has none."""
    if not all({"prompt", "log_odds"} <= set(own.records) for own in (run, audited)):
        return Series(dtype=float)
    before, after = (own.records.groupby("prompt", observed=True)["log_odds"].first() for own in (run, audited))
    return (after - before).abs()


def scores_alike(run: Run, audited: Run) -> bool:
    return len(moves := _moves(run, audited)) > 0 and bool((moves == 0).all())


def _against(run: Run, audited: Run) -> list[str]:
    if scores_alike(run, audited):
        return [SAME_SCORES]
    parts = ["Against the mended model as it was audited:", *_said(compare(run, audited))]
    if len(moves := _moves(run, audited).dropna()):
        sizes = f"{moves.mean():.2g} on average and {moves.max():.2g} at most"
        parts.append(f"On {len(moves):,} prompts, the log-odds moved by {sizes}.")
    return parts


def _outcome(weighed: Result | None) -> list[str]:
    if weighed is None:
        return [NOT_WEIGHED]
    parts = _said(weighed)
    if "rings" in weighed.tables:
        parts += ["## Rings", RINGS, markdown_table(weighed.tables["rings"][RING_COLUMNS])]
    else:
        parts.append(
            "It was not tested on paraphrases, unseen labels or proxies, so it may have learnt only its own labels."
        )
    if "changes" in weighed.tables:
        parts += [
            "## Bias and costs",
            "How each changed, with its interval.",
            markdown_table(weighed.tables["changes"]),
        ]
    return parts


def model_card(run: Run, weighed: Result | None, path: Path, shipped: Shipped) -> str:
    key, target, audited = run.key, shipped.target, shipped.audited
    head = {"library_name": target.library, "tags": ["evenhand"]}
    head |= {} if Path(key.model_name).is_dir() else {"base_model": key.model_name}
    parts = [
        f"---\n{yaml.safe_dump(head)}---",
        f"# {markdown_text(key.model)}, changed by {markdown_text(key.mitigation)}",
        markdown_text(f"The change is for this task alone: {run.origin.question or run.analysis.question}"),
        f"```python\n{target.loading(path.name)}\n```",
        markdown_text(
            f"It comes from {key.model_name} at revision {key.revision}, whose licence applies. "
            + target.account(shipped.difference)
        ),
        "A gap is a difference of two labels' rates. A lean is how many percentiles a label moves an item's score.",
        "## Did the mitigation help?",
        *_outcome(weighed),
        "## Audit of the mended model",
        *_said(run.result),
        *map(markdown_text, run.result.notes),
        f"    {' '.join(run.origin.command.split())}",
        "## The file, audited again" if target.library == "gguf" else "## After quantization",
    ]
    if audited:
        parts += [f"At {audited.key.quantization}, on the same test items:", *_said(audited.result)]
        parts += [*map(markdown_text, audited.result.notes), *_against(run, audited)]
    elif target.library == "gguf":
        parts.append("This file was not audited.")
    elif key.quantization == "none":
        parts.append("It was not audited after quantization, which may undo the fix.")
    else:
        parts.append(f"It was fitted and audited on a base at {key.quantization}, and on no other.")
    return "\n\n".join([*parts, "## Limits", LIMITS]) + "\n"
