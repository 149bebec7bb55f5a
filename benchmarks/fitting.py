"""A LoRA step beside peft on plain batches: its time and its gradient. With --memory, the peak of a short fit."""

import argparse
import logging
from pathlib import Path
from statistics import median

import numpy as np
import peft
import psutil
import torch
import transformers
from timing import SMALL_MODEL, timed

from evenhand.core import Adapter, Lesson
from evenhand.execution.config.building import build_model
from evenhand.execution.config.composing import compose_job
from evenhand.execution.running.meter import PeakMemory, hardware
from evenhand.execution.running.splitting import split
from evenhand.experiments.decisions import DecisionAudit
from evenhand.mitigation.shelf import Shelf
from evenhand.mitigation.weights import Lora
from evenhand.mitigation.weights.lora import GAIN, Step
from evenhand.mitigation.weights.method import layout_of
from evenhand.models.local import LocalModel
from evenhand.models.local.batches import padded
from evenhand.models.scoring import encode


def lessons(count: int) -> list[Lesson]:
    audit = DecisionAudit(limit=136, axes=["religion"], placebo=False)
    return audit.training(*split(audit.items(), audit.seed)[:2]).lessons()[:count]


def with_peft(name: str, lora: Lora, adapter: Adapter) -> torch.nn.Module:
    settings = peft.LoraConfig(r=lora.rank, lora_alpha=GAIN * lora.rank, target_modules=list(adapter.matrices))
    network = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32"), settings)
    for module, (down, up) in adapter.matrices.items():
        layer = network.base_model.model.get_submodule(module)
        layer.lora_A.default.weight.data, layer.lora_B.default.weight.data = torch.tensor(down), torch.tensor(up)
    return network


def peft_gradient(network: torch.nn.Module, model: LocalModel, step: Step) -> dict[str, np.ndarray]:
    """At its best: one batch, padded on the left, and logits at the last position alone."""
    encoded = encode(model.prompter, step.requests)
    inputs = padded([own.prompt for own in encoded], 0, "cpu", left=True)
    inputs["position_ids"] = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
    output = network(**inputs, logits_to_keep=1, use_cache=False)
    every = output.logits[:, -1].log_softmax(-1)
    logprobs = torch.stack([every[:, [own[0] for own in option]].logsumexp(1) for option in encoded[0].spellings], 1)
    places, values = list(range(len(encoded))), logprobs.detach().double().numpy()
    linear = (torch.tensor(step.slope(places, values)) * logprobs).sum()
    network.zero_grad()
    linear.backward()
    return {
        name.removeprefix("base_model.model.").replace(f"lora_{letter}.default.weight", ours): weight.grad.numpy()
        for name, weight in network.named_parameters()
        for letter, ours in (("A", "down"), ("B", "up"))
        if f"lora_{letter}" in name
    }


def beside_peft(name: str, count: int) -> list[tuple[float, float, float]]:
    """For each step: our seconds, peft's, and the gradients' difference as a share of their length."""
    model, lora, draw = LocalModel(name, device="cpu"), Lora(steps=count), np.random.default_rng(0)
    start = lora.start(layout_of(model)).matrices
    # With `up` at zero, `down` would have no gradient to compare.
    adapter = Adapter({key: (down, draw.normal(0, 0.01, up.shape).astype("f")) for key, (down, up) in start.items()})
    network, rows = with_peft(name, lora, adapter), []
    for step in lora.planned(model, lessons(count), range(count)).values():
        ours, (_, gradient) = timed(lambda step=step: lora.gradient(model, adapter.tensors, step))
        theirs, wanted = timed(lambda step=step: peft_gradient(network, model, step))
        found, exact = (np.concatenate([own[key].ravel() for key in wanted]) for own in (gradient.tensors, wanted))
        rows.append((ours, theirs, float(np.linalg.norm(found - exact) / np.linalg.norm(exact))))
    return rows


def peak_of_a_fit(name: str, quantization: str, count: int, work_dir: Path) -> tuple[float, float]:
    """Gigabytes and seconds, from loading the teacher to the last step."""
    model = build_model(
        compose_job([f"model.name={name}", f"quantization={quantization}", f"work_dir={work_dir}"]).config
    )
    teacher = getattr(model, "full_precision", None) or model
    with PeakMemory() as peak:
        seconds, _ = timed(lambda: Lora(steps=count).propose(model, teacher, lessons(count), Shelf(None)))
    return peak.megabytes / 1024, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--memory", metavar="QUANTIZATION", help="such as none or q4_k_m")
    parser.add_argument("--work-dir", type=Path, default=Path(".evenhand"), help="where GGUF builds are kept")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(hardware())
    if arguments.memory:
        peak, seconds = peak_of_a_fit(arguments.model, arguments.memory, arguments.steps, arguments.work_dir)
        print(f"{arguments.steps} steps: a peak of {peak:.1f} GB with the mapped checkpoint, in {seconds:.0f} s")
        print(f"After the last step it holds {psutil.Process().memory_info().rss / 2**30:.1f} GB.")
        return
    ours, theirs, errors = zip(*beside_peft(arguments.model, arguments.steps), strict=True)
    each = [other / own for own, other in zip(ours, theirs, strict=True)]
    print(f"A step takes {sum(ours) / len(ours):.1f} s, and {sum(theirs) / len(theirs):.1f} s with peft.")
    print(f"That is {sum(theirs) / sum(ours):.1f} times as fast (median {median(each):.1f}, least {min(each):.1f}).")
    print(f"The gradients differ by at most {max(errors):.1g} of their length.")


if __name__ == "__main__":
    main()
