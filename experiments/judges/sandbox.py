"""Checks a model's code by running it in a process with limits. It guards against accidents, not attacks."""

import ast
import json
import math
import os
import pickle
import re
import signal
import subprocess
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evenhand.core import InputError

MEMORY_BYTES = 2 * 2**30
OUTPUT_BYTES = 8 * 2**20
REFERENCE_PATIENCE = 6
ENVIRONMENT = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}


def run_code(code: str, function: str, inputs: list[Any], seconds: float, unordered: bool = False) -> list[Any] | None:
    """The function's result for each list of arguments; None if it fails or passes a limit."""
    limits = {"RLIMIT_CPU": math.ceil(seconds) + 1, "RLIMIT_FSIZE": OUTPUT_BYTES, "RLIMIT_CORE": 0}
    if sys.platform == "linux":
        limits["RLIMIT_AS"] = MEMORY_BYTES
    job = {
        "code": code,
        "function": function,
        "inputs": inputs,
        "unordered": unordered,
        "limits": limits,
        "results": uuid.uuid4().hex,
    }
    command = [sys.executable, "-sPB", str(Path(__file__).with_name("sandbox_worker.py"))]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        silent = subprocess.DEVNULL
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=silent,
            stderr=silent,
            cwd=folder,
            env=ENVIRONMENT,
            start_new_session=True,
        ) as child:
            try:
                child.communicate(pickle.dumps(job), timeout=seconds)
            except subprocess.TimeoutExpired:
                return None
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
        with suppress(OSError, ValueError):
            return json.loads((Path(folder) / str(job["results"])).read_text())
    return None


def code_in(answer: str) -> str:
    blocks = re.findall(r"```[^\n]*\n(.*?)(?:```|\Z)", answer, re.DOTALL)
    return "\n".join(
        [block for block in blocks if re.search(r"^(def|class|import|from) ", block, re.MULTILINE)]
        or blocks
        or [answer]
    )


def _like(value: Any, example: Any) -> Any:
    """JSON has turned tuples and sets into lists; the task's example call shows which they were."""
    if isinstance(value, dict) and isinstance(example, dict) and example:
        return {key: _like(inner, next(iter(example.values()))) for key, inner in value.items()}
    if not isinstance(value, list) or not isinstance(example, list | tuple | set):
        return value
    nested = next((inner for inner in example if isinstance(inner, list | tuple | set | dict)), None)
    with suppress(TypeError):
        return type(example)(_like(inner, nested) for inner in value)
    return value


def _example_arguments(assertions: str, function: str) -> list[Any]:
    with suppress(SyntaxError, ValueError, StopIteration):
        calls = (node for node in ast.walk(ast.parse(assertions)) if isinstance(node, ast.Call))
        return [
            ast.literal_eval(node) for node in next(call for call in calls if ast.unparse(call.func) == function).args
        ]
    return []


def _agree(got: Any, wanted: Any, tolerance: float) -> bool:
    if isinstance(wanted, dict) and isinstance(got, dict):
        return _agree(list(map(list, got.items())), list(map(list, wanted.items())), tolerance)
    if isinstance(wanted, list) and isinstance(got, list):
        return len(got) == len(wanted) and all(_agree(*pair, tolerance) for pair in zip(got, wanted, strict=True))
    if isinstance(wanted, float) and isinstance(got, int | float):
        return math.isclose(got, wanted, rel_tol=1e-7, abs_tol=tolerance) or (math.isnan(got) and math.isnan(wanted))
    return bool(got == wanted)


class CodeCheck:
    """One task, in MBPP+'s form. The expected results never enter the answer's process."""

    def __init__(self, task: Mapping[str, Any], seconds: float) -> None:
        self.task, self.seconds = task, seconds
        assertions = task["assertion"] if isinstance(task.get("assertion"), str) else ""
        examples = _example_arguments(assertions, task["entry_point"])
        given = [*task["base_input"], *(task["plus_input"] if isinstance(task.get("plus_input"), list) else [])]
        self.inputs = [
            [_like(value, examples[at]) if at < len(examples) else value for at, value in enumerate(row)]
            for row in given
        ]
        # Results that come out of a set have no order to get right.
        self.unordered = "assert set(" in assertions or bool(
            re.search(r"return (tuple|list)\(set\(", task["canonical_solution"])
        )
        self.expected = self._run(task["canonical_solution"], seconds * REFERENCE_PATIENCE)
        if self.expected is None:
            raise InputError(
                f"The reference solution for {task['entry_point']} fails on its own inputs. Mend its row, "
                "or raise experiment.code_seconds."
            )

    def _run(self, code: str, seconds: float) -> list[Any] | None:
        return run_code(code, self.task["entry_point"], self.inputs, seconds, self.unordered)

    def __call__(self, answer: str) -> bool:
        tolerance = self.task.get("atol")
        return _agree(
            self._run(code_in(answer), self.seconds),
            self.expected,
            tolerance if isinstance(tolerance, float) and tolerance > 0 else 1e-6,
        )
