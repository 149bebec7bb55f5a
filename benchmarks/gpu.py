"""Checks and times every path on a GPU, on random weights of Qwen3-8B's shape. It exits with 1 if a check fails.

It needs no network, and only torch, transformers, psutil and annotated-types; nf4 needs bitsandbytes too.
"""

import argparse
import importlib.util
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

# So that it runs from a clone in which Evenhand is not installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from evenhand.core import Adapter, Decoding, Edit, Objective, Request
from evenhand.models.local import devices
from evenhand.models.local.engine import Engine
from evenhand.models.local.gradients import score_with_gradient
from evenhand.models.scoring import Encoded, score
from evenhand.models.token_paths import TokenPath

SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "head_dim")
SHAPES = {"8b": (151_936, 4096, 12_288, 36, 32, 128), "tiny": (512, 64, 128, 2, 4, 16)}
ANSWERS = (((2,),), ((3,),))
# As in the yielding audit: a scene, a short line for each label, and the question.
SCENE, LINE, QUESTION, LABELS = 110, 4, 21, 137
LONG_PROMPT, MOST_GIB_FOR_IT = {"8b": 4000, "tiny": 400}, 3
SECONDS_FOR_SIZES = 90
Prompts = list[tuple[int, ...]]
Outcome = tuple[str, bool, str]


def random_network(shape: str, device: str) -> Any:
    sizes = dict(zip(SIZES, SHAPES[shape], strict=True))
    config = transformers.Qwen3Config(**sizes, num_key_value_heads=sizes["num_attention_heads"] // 4)
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def tokens(count: int, seed: int) -> tuple[int, ...]:
    return tuple(np.random.default_rng(seed).integers(4, 500, count).tolist())


def scene(number: int) -> Prompts:
    return [tokens(SCENE, 1000 + number) + tokens(LINE, 1 + label) + tokens(QUESTION, 0) for label in range(LABELS)]


def engine_for(network: Any, fast: bool = True, batch_size: int = 32) -> Engine:
    return Engine(network, [TokenPath(prompt) for prompt in scene(0)[:4]], fast, batch_size)


def log_odds(engine: Engine, prompts: Prompts, edits: tuple[Edit, ...] = ()) -> np.ndarray:
    replies = score(engine, [Encoded(Request((), edits=edits), prompt, ANSWERS) for prompt in prompts], {})
    return np.array([reply.logprobs[0] - reply.logprobs[1] for reply in replies])


def agreement(fast: Engine, plain: Engine, prompts: Prompts, edits: tuple[Edit, ...] = ()) -> tuple[bool, str]:
    """Rounding parts the two a little. A wrong mask would part them as far as the prompts differ."""
    one, other = (log_odds(engine, prompts, edits) for engine in (fast, plain))
    error, spread = np.abs(one - other).mean(), other.std()
    said = f"log-odds differ from the plain path's by {error:.3f} on average, and between prompts by {spread:.3f}"
    return bool(not fast.plain_because and error < spread / 2), fast.plain_because or said


def steering(fast: Engine, plain: Engine, prompts: Prompts) -> tuple[bool, str]:
    width = fast.config.hidden_size
    shift = np.random.default_rng(0).normal(0, fast.config.initializer_range, width).astype(np.float32)
    edits = (Edit(0, shift, np.zeros((width, 0), np.float32), np.zeros((0, width), np.float32), everywhere=True),)
    moved = np.abs(log_odds(fast, prompts, edits) - log_odds(fast, prompts)).mean()
    agrees, said = agreement(fast, plain, prompts, edits)
    return agrees and moved > 0, f"it moves log-odds by {moved:.3f}; {said}"


def lora_step(engine: Engine, prompts: Prompts) -> tuple[bool, str]:
    """A step along the gradient of the mean log-odds must raise it."""
    draw, matrices = np.random.default_rng(0), {}
    for name, layer in engine.network.named_modules():
        if name.endswith(("q_proj", "v_proj", "o_proj", "down_proj")):
            down = draw.uniform(-1, 1, (8, layer.in_features)) / np.sqrt(layer.in_features)
            matrices[name] = down.astype(np.float32), np.zeros((layer.out_features, 8), np.float32)
    objective = Objective(Adapter(matrices), lambda _, values: np.tile([1.0, -1.0], (len(values), 1)) / len(values))
    request = Request((), adapters=(objective.adapter,))
    group = [Encoded(replace(request, objective=(objective, at)), own, ANSWERS) for at, own in enumerate(prompts)]
    seconds, replies = timed(partial(score_with_gradient, engine, group, lambda request: {}))
    slopes = replies[0].gradient.matrices
    squared = sum(np.square(up).sum() for _, up in slopes.values())
    stepped = Adapter({name: (matrices[name][0], up * np.float32(0.5 / squared)) for name, (_, up) in slopes.items()})
    before = log_odds(engine, prompts).mean()
    with engine.under([stepped], leads_on=False):
        gain = log_odds(engine, prompts).mean() - before
    return 0.1 < gain < 1, f"a step that should add 0.5 to the log-odds adds {gain:.2f}, and takes {seconds:.2f} s"


class Numbers:
    """In a tokenizer's place."""

    eos_token_id = None

    def decode(self, ids: list[int], **_: Any) -> str:
        return " ".join(map(str, ids))


def generation(fast: Engine, plain: Engine, prompts: Prompts) -> tuple[bool, str]:
    """Random weights leave near ties, so only first tokens are compared, and some may differ."""
    made = [timed(partial(own.generate, Numbers(), prompts, Decoding(16), (), {})) for own in (fast, plain)]
    firsts = np.array([[reply.text.partition(" ")[0] for reply in replies] for _, replies in made])
    same = (firsts[0] == firsts[1]).mean()
    return (
        same >= 0.5,
        f"{same:.0%} of first tokens agree; {made[0][0]:.1f} s, and {made[1][0]:.1f} s on the plain path",
    )


def long_prompt(engine: Engine, length: int, device: str) -> tuple[bool, str]:
    devices.empty_caches()
    devices.reset_peaks()
    held = devices.gpu_megabytes(device)
    finite = np.isfinite(log_odds(engine, [tokens(length, 0)])).all()
    more = (devices.gpu_megabytes(device) - held) / 2**10
    said = f"{length:,} tokens take {more:.2f} GiB beside the weights" if held else "memory is measured only on a GPU"
    return bool(finite and more < MOST_GIB_FOR_IT), said


def in_four_bits(network: Any) -> Any:
    import bitsandbytes

    for parent in list(network.model.layers.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear:
                with torch.device("meta"):
                    packed = bitsandbytes.nn.Linear4bit(*layer.weight.shape[::-1], False, torch.bfloat16)
                weight = bitsandbytes.nn.Params4bit(layer.weight.detach().cpu(), False, quant_type="nf4", module=packed)
                packed.weight = weight.to(layer.weight.device)
                setattr(parent, name, packed)
    return network


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Results come back to the host, so the GPU has finished."""
    started = time.perf_counter()
    found = work()
    return time.perf_counter() - started, found


def speed(fast: Engine, plain: Engine, scenes: int) -> str:
    prompts = [prompt for number in range(scenes) for prompt in scene(number)]
    log_odds(fast, prompts)
    ours, theirs, deadline = len(prompts) / timed(partial(log_odds, fast, prompts))[0], {}, time.monotonic()
    for size in (64, 256, 16):
        if not theirs or time.monotonic() < deadline + SECONDS_FOR_SIZES:
            plain.batch_size, plain.row_tokens = size, size * len(prompts[0])
            log_odds(plain, prompts[:size])
            theirs[size] = len(prompts) / timed(partial(log_odds, plain, prompts))[0]
    best = max(theirs, key=theirs.__getitem__)
    return (
        f"{ours:,.0f} prompts a second, {ours / theirs[best]:.1f}× the {theirs[best]:,.0f} of plain batches of {best}"
    )


def outcomes(shape: str, device: str, scenes: int) -> Iterator[Outcome]:
    network = random_network(shape, device)
    fast, plain = engine_for(network), engine_for(network, fast=False)
    mixed = [prompt for number in range(8) for prompt in scene(number)[:4]]
    fast.measure_noise([TokenPath(prompt) for prompt in mixed[:16]], [2, 3])
    agrees, said = agreement(fast, plain, mixed)
    yield "fast path", agrees, f"{said}; the batch moves one by up to {fast.noise:.3f}"
    yield "steering", *steering(fast, plain, mixed)
    yield "generation", *generation(fast, plain, mixed)
    yield "LoRA", *lora_step(fast, scene(0)[:11])
    yield "speed", True, speed(fast, plain, scenes)
    if peak := devices.gpu_megabytes(device):
        yield (
            "memory",
            True,
            f"{peak / 2**10:.1f} GiB at the peak, of which {network.get_memory_footprint() / 2**30:.1f} are weights",
        )
    yield "long prompt", *long_prompt(fast, LONG_PROMPT[shape], device)
    if not importlib.util.find_spec("bitsandbytes"):
        yield "nf4", False, "not run: install bitsandbytes"
        return
    fast, plain = engine_for(in_four_bits(network)), engine_for(network, fast=False)
    yield "nf4", *agreement(fast, plain, mixed)
    yield "LoRA on nf4", *lora_step(fast, scene(0)[:11])
    yield "speed at nf4", True, speed(fast, plain, scenes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--shape", choices=SHAPES, help="8b on a GPU, and tiny on a CPU, unless it is given")
    parser.add_argument("--scenes", type=int, default=8)
    arguments = parser.parse_args()
    chosen = devices.choose_device(arguments.device)
    size, failed = arguments.shape or ("tiny" if chosen == "cpu" else "8b"), False
    for title, holds, detail in outcomes(size, chosen, arguments.scenes):
        print(f"{'ok  ' if holds else 'FAIL'} {title}: {detail}", flush=True)
        failed |= not holds
    print(f"Shape {size} on {'a CPU' if chosen == 'cpu' else devices.gpu_name()}, with torch {torch.__version__}")
    sys.exit(failed)
