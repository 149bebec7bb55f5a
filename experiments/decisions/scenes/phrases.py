"""Loads data/phrases.yaml and expands its rules. The head of that file explains the notation."""

import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from random import Random
from typing import Any

import yaml

from evenhand.core import InputError

_SLOT = re.compile(r"\{(\w+)\}")


@cache
def load_phrases() -> dict[str, Any]:
    path = resources.files("evenhand.experiments") / "data" / "phrases.yaml"
    try:
        return yaml.safe_load(path.read_text(encoding="utf-8"))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML. Mend it here: {error}") from error


def expand(name: str, rules: Mapping[str, Any], values: Mapping[str, object], rng: Random) -> str:
    """Draw one wording of a rule. A slot with no rule of its own is filled from `values`."""
    if name not in rules:
        if name not in values:
            raise InputError(f"phrases.yaml uses {{{name}}} but has no such rule. Add it, or mend the name.")
        return str(values[name])
    rule = rules[name]
    while isinstance(rule, dict):
        fact = rule.get("by", "")
        value = values.get(fact)
        rule = rule.get(value, rule.get("other"))
        if not rule:
            raise InputError(f"Rule {name} in phrases.yaml has no phrase for {fact} = {value}. Add one.")
    # random() is the one method whose sequence Python promises to keep between versions.
    parts = list(_split(rule[int(rng.random() * len(rule))]))
    parts[1::2] = [expand(slot, rules, values, rng) for slot in parts[1::2]]
    return "".join(parts)


@cache
def _split(phrase: str) -> tuple[str, ...]:
    """Plain text at the even places, slot names at the odd ones."""
    return tuple(_SLOT.split(phrase))
