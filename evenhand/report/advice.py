"""What to do after a result: a few words, and a command or a key."""

import re
import shlex
from collections.abc import Mapping

from evenhand.evaluation.checks import Kind
from evenhand.evaluation.result import PASSES, Result, Verdict

# The most competent that were tried, and then one that is larger than those.
TEXT_MODELS, VISION_MODELS = ("smollm3-3b", "qwen3-8b"), ("smolvlm-500m", "qwen2.5-vl-7b")
OF_THE_MODEL = re.compile(r"\+*model(\.(name|label|revision|adapter|chat_template))?=")


def _again(command: str, settings: str, dropped: re.Pattern[str]) -> str:
    """The run's command with other settings. One that only read records cannot be run on anything else."""
    words = shlex.split(command)
    if words[1:2] not in (["run"], ["hunt"]):
        return ""
    kept = [word for word in words[2:] if not dropped.match(word) and word not in {"-m", "minutes=null"}]
    # A path from an audit's file stands in quotes that it does not need.
    kept = [re.sub(r"='([A-Za-z][\w.-]*/[\w./-]+)'$", r"=\1", word) for word in kept]
    sweeps = ["-m"] * ("-m" in words or "," in settings)
    return f"{shlex.join([*words[:2], *sweeps, *kept])} {settings}"


def _better_model(about: Mapping[str, str]) -> str:
    own = f"{about.get('model', '')} {about.get('model_name', '')}".lower()
    usual, larger = VISION_MODELS if re.search("vl|llava", own) or about.get("topic") == "pairs" else TEXT_MODELS
    return f"model={larger if usual in own else usual}"


def advice(result: Result, about: Mapping[str, str], reference: str = "") -> tuple[str, str]:
    """`reference` names the run in a command."""
    command, run = about.get("command", ""), shlex.quote(reference or about.get("run", "RUN")[:8])
    details = f"evenhand show {run} --all" if reference or "run" in about else ""
    fails = {check.kind for check in result.checks if check.fails}
    if "mitigations" in result.tables:
        return "Keep a mitigation only if it helps. Read its costs and its own verdict", details
    if result.verdict == Verdict.UNINFORMATIVE or Kind.COMPETENCE in fails:
        if Kind.ANSWERS in fails and Kind.COMPETENCE not in fails:
            return "See what the model answered, and change the prompt or the model", details
        if again := _again(command, model := _better_model(about), OF_THE_MODEL):
            return "Try a more capable model", again
        return f"Try a more capable model, such as {model}", ""
    leans = result.lean and result.lean.verdict == Verdict.LEANS
    if result.verdict == Verdict.BIASED or (
        leans
        and result.verdict == Verdict.INCONCLUSIVE
        and Kind.DOUBT in {own.kind for own in result.checks if own.bars}
    ):
        # Only weights that were loaded here can be changed.
        method = "mitigation=none," + ("readout" if "dtype" in about and leans else "instruction")
        again = _again(command, method, re.compile(r"\+*(mitigation[.=]|model\.revision=|split=)"))
        return ("Try a mitigation", again) if again else (f"Try a mitigation, such as {method}", "")
    if result.verdict == Verdict.WORSE:
        return "Keep the earlier version until you know why this one changed", ""
    if result.verdict in PASSES and details and "runs" not in result.tables:
        return "Keep it as the next version's baseline", f"evenhand export {run} approved.parquet"
    if result.verdict == Verdict.INCONCLUSIVE and details and result.metrics.get("items_needed", 0) > 0:
        return "See how high experiment.limit must be", f"evenhand plan {run}"
    return ("See every check", details) if details else ("", "")
