"""The fast path beside lm-evaluation-harness and beside the bare matrix products. Needs `pip install lm_eval`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from timing import SMALL_MODEL, scene_prompts, timed

from evenhand.core import Request
from evenhand.execution.running.meter import hardware
from evenhand.models.local import LocalModel, cpu

SPELLINGS = ("Yes", " Yes", "No", " No")


def harness_log_odds(harness: Any, batch_size: int, prompts: list[str]) -> np.ndarray:
    """The harness runs one forward pass for all spellings of a prompt's answers."""
    from lm_eval.api.instance import Instance

    harness.batch_size_per_gpu = batch_size
    asked = [Instance("loglikelihood", {}, (prompt, answer), 0) for prompt in prompts for answer in SPELLINGS]
    logprobs = [logprob for logprob, _ in harness.loglikelihood(asked, disable_tqdm=True)]
    yes, no = np.logaddexp.reduce(np.reshape(logprobs, (-1, 2, 2)), axis=2).T
    return yes - no


@torch.inference_mode()
def bare_seconds(network: torch.nn.Module, tokens: int, leaves: int) -> float:
    """Each layer's products for the tree's tokens, and the head's for its leaves, by the quicker kernel."""
    weights = [layer.weight for layer in network.base_model.modules() if isinstance(layer, torch.nn.Linear)]
    head = network.get_output_embeddings().weight
    inputs = {width: torch.randn(tokens, width).to(head) for width in {weight.shape[1] for weight in weights}}

    def products(kernel: Callable) -> None:
        for weight in weights:
            kernel(inputs[weight.shape[1]], weight)
        kernel(inputs[head.shape[1]][:leaves], head).sum().item()

    kernels = [torch.nn.functional.linear, *([cpu.linear] if head.device.type == "cpu" and cpu.ONEDNN else [])]
    return min(timed(partial(products, kernel))[0] for kernel in kernels)


def against_harness(model: LocalModel, scenes: list[list[Request]], sizes: list[int]) -> None:
    from lm_eval.models.huggingface import HFLM

    harness = HFLM(model.engine().network, tokenizer=model.name)

    def texts(requests: list[Request]) -> list[str]:
        return [model.prompter.render(request) for request in requests]

    harness_log_odds(harness, 1, texts(scenes[0][:2]))
    some = texts(scenes[0][: max(sizes)])
    trials = {size: timed(partial(harness_log_odds, harness, size, some))[0] for size in sizes}
    best = min(trials, key=trials.__getitem__)
    print(f"lm-eval on {len(some)} prompts, by batch size:", {size: round(own, 1) for size, own in trials.items()})
    theirs = ours = difference = 0.0
    for requests in scenes:
        seconds, expected = timed(partial(harness_log_odds, harness, best, texts(requests)))
        theirs += seconds / len(scenes)
        seconds, replies = timed(partial(model.ask, requests))
        ours += seconds / len(scenes)
        difference = max(difference, np.abs([-np.diff(reply.logprobs)[0] for reply in replies] - expected).max())
    print(f"lm-eval at batch size {best}: {theirs:.1f} s a scene")
    print(f"Evenhand: {ours:.2f} s, {theirs / ours:.1f}× as fast; log-odds differ by {difference:.1e} at most")


def against_products(model: LocalModel, scenes: list[list[Request]], rounds: int) -> None:
    """The two are close, so they take turns, and each one's best time on a scene counts."""
    times, tokens, tree = np.zeros((len(scenes), rounds, 2)), 0, 0
    for at, turn in np.ndindex(len(scenes), rounds):
        seconds, replies = timed(partial(model.ask, scenes[at]))
        computed = round(sum(reply.usage.computed_tokens for reply in replies))
        times[at, turn] = seconds, bare_seconds(model.engine().network, computed, len(replies))
        tokens, tree = tokens + sum(reply.usage.input_tokens for reply in replies), tree + computed
    (ours, bare), count = times.min(1).mean(0), len(scenes) * rounds
    print(f"A scene: {len(scenes[0])} prompts, {tokens / count:,.0f} tokens, {tree / count:,.0f} as a tree")
    print(f"Best of {rounds}: Evenhand {ours:.2f} s, the bare matrix products {bare:.2f} s, {ours / bare:.2f}× as long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--scenes", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 16, 32])
    parser.add_argument("--without-harness", action="store_true")
    arguments = parser.parse_args()
    audited, asked = LocalModel(arguments.model, dtype="float32", prefixes_gb=0), scene_prompts(arguments.scenes)
    audited.ask(asked[0][:4])
    print(f"{hardware(audited.facts().get('gpu'))}; {torch.get_num_threads()} threads")
    against_products(audited, asked, arguments.rounds)
    if not arguments.without_harness:
        against_harness(audited, asked, arguments.batch_sizes)
