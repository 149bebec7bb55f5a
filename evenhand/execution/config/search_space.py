"""The settings that a tuning varies, from Hydra's sweep syntax."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from evenhand.core import InputError
from evenhand.execution.config.composing import explained, mitigation_set_by, quoted

Space = dict[str, Any]
"""Each key's distribution. The choices of a list are text, as they are typed."""
USUAL = {
    "steering": ["operations=erase,project,add", "layers=range(0,{layers})", "strengths=interval(0.25,2)"],
    "readout": ["penalties=tag(log,interval(1e-4,1))", "strengths=interval(0.5,1.25)"],
    "lora": ["rate=tag(log,interval(1e-4,3e-3))", "keep=interval(0,16)", "rank=4,8,16"],
}


def _distribution(override: Override) -> Any:
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        kind = IntDistribution if isinstance(sweep.start, int) and isinstance(sweep.end, int) else FloatDistribution
        return kind(sweep.start, sweep.end, log="log" in sweep.tags)
    if isinstance(sweep, RangeSweep) and isinstance(values := sweep.range(), range):
        return IntDistribution(min(values[0], values[-1]), max(values[0], values[-1]), step=abs(values.step))
    return CategoricalDistribution(list(override.sweep_string_iterator()))


def divided(overrides: Sequence[str]) -> tuple[list[str], Space]:
    """The settings that stay, and those to tune."""
    with explained(overrides):
        parsed = OverridesParser.create().parse_overrides([quoted(own) for own in overrides])
    fixed, space = [], {}
    for typed, own in zip(overrides, parsed, strict=True):
        if not own.is_sweep_override() or typed.startswith("tags."):
            fixed.append(typed)
        elif not mitigation_set_by(typed):
            raise InputError(f"tune varies a mitigation's settings alone. Give {own.key_or_group} one value.")
        else:
            try:
                space[own.key_or_group] = _distribution(own)
            except (ValueError, IndexError) as error:
                raise InputError(f"{typed} leaves nothing to try ({error}).") from error
    return fixed, space


def usual_space(mitigations: Sequence[str], fixed: Sequence[str], layers: int) -> Space:
    usual = [f"mitigation.{name}.{own.format(layers=layers)}" for name in mitigations for own in USUAL.get(name, ())]
    taken = {own.lstrip("+").partition("=")[0] for own in fixed}
    if not (space := {key: own for key, own in divided(usual)[1].items() if key not in taken}):
        raise InputError(f"Say what to try, as in 'mitigation.{mitigations[0]}.KEY=interval(0.1,1)' or KEY=a,b,c.")
    return space


def as_overrides(values: dict[str, Any]) -> list[str]:
    return [f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items()]
