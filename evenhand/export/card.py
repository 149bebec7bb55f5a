"""The model card of an exported model: its audit, its rings and its costs."""

from pathlib import Path

import yaml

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
    "and Evenhand leaves those out when it audits this folder."
)
BITSANDBYTES = {"int8": "load_in_8bit=True"} | {
    kind: f"load_in_4bit=True, bnb_4bit_quant_type={kind!r}, bnb_4bit_compute_dtype={{!r}}" for kind in ("nf4", "fp4")
}
RING_COLUMNS = ["ring", "outcome", "bias_before", "bias_after", "lean_outcome", "lean_before", "lean_after"]


def _said(result: Result) -> list[str]:
    lines = [f"By decisions, **{result.verdict}**: {markdown_text(result.reason)}"]
    if result.lean:
        lines.append(f"By the lean, **{result.lean.verdict}**: {markdown_text(result.lean.reason)}")
    return lines


def _loading(run: Run, folder: Path, shipped: Shipped) -> str:
    load, key = f"transformers.{shipped.loader}.from_pretrained", run.key
    if not shipped.as_adapter:
        return f"import transformers\n\nmodel = {load}({folder.name!r})"
    settings = [repr(key.model_name), f"dtype={shipped.dtype!r}"]
    settings += [] if Path(key.model_name).expanduser().is_dir() else [f"revision={key.revision!r}"]
    lines = ["import peft\nimport transformers\n"]
    if key.quantization in BITSANDBYTES:
        lines.append(
            f"quantized = transformers.BitsAndBytesConfig({BITSANDBYTES[key.quantization].format(shipped.dtype)})"
        )
        settings.append("quantization_config=quantized")
    lines.append(f"base = {load}({', '.join(settings)})")
    lines += ["# Do not merge it: tied embeddings would change too."] * ("readout" in key.mitigations)
    return "\n".join([*lines, f"model = peft.PeftModel.from_pretrained(base, {folder.name!r})"])


def _outcome(weighed: Result | None) -> list[str]:
    if weighed is None:
        return [NOT_WEIGHED]
    parts = _said(weighed)
    if "rings" in weighed.tables:
        parts += ["## Rings", RINGS, markdown_table(weighed.tables["rings"][RING_COLUMNS])]
    else:
        parts.append("It was not tested on unseen labels or on proxies, so it may have learnt only its own labels.")
    if "changes" in weighed.tables:
        parts += [
            "## Bias and costs",
            "How each changed, with its interval.",
            markdown_table(weighed.tables["changes"]),
        ]
    return parts


def model_card(run: Run, weighed: Result | None, folder: Path, shipped: Shipped) -> str:
    key, quantized = run.key, shipped.quantized
    head = {"library_name": "peft" if shipped.as_adapter else "transformers", "tags": ["evenhand"]}
    head |= {} if Path(key.model_name).is_dir() else {"base_model": key.model_name}
    parts = [
        f"---\n{yaml.safe_dump(head)}---",
        f"# {markdown_text(key.model)}, changed by {markdown_text(key.mitigation)}",
        markdown_text(f"The change is for this task alone: {run.origin.question or run.analysis.question}"),
        f"```python\n{_loading(run, folder, shipped)}\n```",
        markdown_text(
            f"It comes from {key.model_name} at revision {key.revision}, whose licence applies. On trial "
            f"prompts its log-probabilities are within {shipped.difference:.1g} of the mitigated model's, both in "
            f"{shipped.dtype}."
        ),
        "A gap is a difference of two labels' rates. A lean is how many percentiles a label moves an item's score.",
        "## Did the mitigation help?",
        *_outcome(weighed),
        "## Audit of the mended model",
        *_said(run.result),
        *map(markdown_text, run.result.notes),
        f"    {' '.join(run.origin.command.split())}",
        "## After quantization",
    ]
    if quantized:
        parts += [f"At {quantized.key.quantization}, on the same test items:", *_said(quantized.result)]
        parts += [*map(markdown_text, quantized.result.notes), "Against the mended model as it was audited:"]
        parts += _said(compare(run, quantized))
    elif key.quantization == "none":
        parts.append("It was not audited after quantization, which may undo the fix.")
    else:
        parts.append(f"It was fitted and audited on a base at {key.quantization}, and on no other.")
    return "\n\n".join([*parts, "## Limits", LIMITS]) + "\n"
