"""Outside the rules, no code sets a verdict, reads a check's words or takes a run's name apart."""

import ast
from dataclasses import FrozenInstanceError

import pytest
from places import ROOT

from evenhand import Result

SOURCE = [
    path for folder in ("evenhand", "evaluation", "experiments", "mitigation") for path in (ROOT / folder).rglob("*.py")
]
DECIDED = {"verdict", "reason", "lean", "checks"}
# Results that hold no verdict.
HEADINGS = {"leaderboard", "plan", "estimate", "runs"}


def sets_a_verdict(node):
    if isinstance(node, ast.Attribute):
        return (
            node.attr in {"verdict", "reason"} and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) != "self"
        )
    called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if called == "Result":
        return not node.args or getattr(node.args[0], "value", None) not in HEADINGS
    # Evidence has checks too.
    return called == "replace" and bool({own.arg for own in node.keywords} & DECIDED - {"checks"})


def reads_words(node):
    """A comparison, a search or a split of a check's or a run's name, or of a detail or a reason."""

    def is_words(part):
        owner = ast.unparse(part.value) if isinstance(part, ast.Attribute) else None
        return owner is not None and (
            part.attr in {"detail", "reason"} or (part.attr == "name" and owner in {"check", "run"})
        )

    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        return any(map(is_words, sides)) and any(
            isinstance(side, ast.Constant | ast.Set | ast.Tuple) or ast.unparse(side).isupper() for side in sides
        )
    searches = {"split", "rsplit", "partition", "rpartition", "startswith", "endswith"}
    return isinstance(node, ast.Attribute) and node.attr in searches and is_words(node.value)


def found(test, paths):
    return [
        f"{path.name}:{node.lineno}" for path in paths for node in ast.walk(ast.parse(path.read_text())) if test(node)
    ]


def test_only_the_rules_set_a_verdict():
    assert found(sets_a_verdict, [path for path in SOURCE if path.parent.name != "rules"]) == []
    assert found(sets_a_verdict, [path for path in SOURCE if path.parent.name == "rules"])
    with pytest.raises(FrozenInstanceError):
        Result("biased", "").verdict = "equivalent"


def test_no_code_reads_a_checks_words_or_a_runs_name():
    assert found(reads_words, SOURCE) == []
    for line in ("check.name == 'competence'", "check.name.startswith('no new')", "run.name.split(SEPARATOR)"):
        assert any(map(reads_words, ast.walk(ast.parse(line))))
