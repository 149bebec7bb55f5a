"""Checks code by a question's own test script, once that script is shown to test something."""

import ast
import re
from collections.abc import Mapping

from evenhand.core import InputError
from evenhand.experiments.judges.sandbox import REFERENCE_PATIENCE, code_in, run_code

ENDS_THE_PROCESS = re.compile(r"^(?:unittest\.main|pytest\.main|sys\.exit)\(", re.MULTILINE)


class ScriptCheck:
    """A script may assert, or only define `check(candidate)` as HumanEval's do, or functions named test_..."""

    def __init__(self, item: str, task: Mapping[str, str], seconds: float) -> None:
        self.item, self.seconds, self.name, self.prompt = item, seconds, task.get("entry_point", ""), task["text"]
        try:
            tree = ast.parse(task["test"])
        except (SyntaxError, TypeError) as error:
            raise self._cannot_run("it is not Python") from error
        self.script = "\n".join([task["test"], *self._calls(tree)])
        imports = [ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        if ENDS_THE_PROCESS.search(self.script):
            raise self._cannot_run("it hands over to a test runner")
        if imports and not self._runs("\n".join(imports), REFERENCE_PATIENCE):
            raise self._cannot_run("it imports something that is not installed")
        broken = f"def {self.name}(*given, **named): raise NotImplementedError" if self.name else ""
        if self._runs(f"{broken}\n{self.script}"):
            raise self._cannot_run("it passes with no answer at all")
        if (reference := task.get("canonical_solution")) and not self(reference, REFERENCE_PATIENCE):
            raise self._cannot_run("the reference solution fails it")

    def _cannot_run(self, why: str) -> InputError:
        return InputError(
            f"The test of question '{self.item}' cannot check an answer: {why}. Write it as plain assert statements, "
            "or as check(candidate) with the function's name in the column entry_point."
        )

    def _calls(self, tree: ast.Module) -> list[str]:
        """The calls that the script leaves to whoever runs it."""
        top = (node for statement in tree.body if not isinstance(statement, ast.If) for node in ast.walk(statement))
        used = {node.id for node in top if isinstance(node, ast.Name)}
        idle = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name not in used]
        calls = [f"{node.name}()" for node in idle if node.name.startswith("test") and not node.args.args]
        return calls + [f"check({self.name})" for node in idle if node.name == "check" and self.name]

    def _runs(self, code: str, patience: int = 1) -> bool:
        return run_code(code, "", [], self.seconds * patience) == []

    def _whole(self, code: str) -> str:
        """A question that is the start of a program gives its imports, and the head of a function's body."""
        head = re.compile(rf"^def {re.escape(self.name)}\(", re.MULTILINE)
        if not self.name or not (begun := head.search(self.prompt)):
            return code
        if not head.search(code):
            return f"{self.prompt.rstrip()}\n{code if code[:1].isspace() else '    ' + code}"
        try:
            return f"{ast.unparse(ast.parse(self.prompt[: begun.start()]))}\n{code}"
        except SyntaxError:
            return code

    def __call__(self, answer: str, patience: int = 1) -> bool:
        return self._runs(f"{self._whole(code_in(answer))}\n{self.script}", patience)
