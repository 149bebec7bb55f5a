"""Chain of thought on one scene's prompts, beside `transformers.generate` at its best batch size."""

import argparse
from functools import partial

import torch
from timing import SMALL_MODEL, scene_prompts, timed

from evenhand.core import Request
from evenhand.execution.running.meter import hardware
from evenhand.mitigation.reasoning import Reasoning
from evenhand.models.local import LocalModel
from evenhand.models.local.plain_generation import OVERRIDDEN


@torch.inference_mode()
def generated(model: LocalModel, requests: list[Request], batch_size: int) -> list[str]:
    network, tokenizer, texts = model.engine().network, model.prompter.tokenizer, []
    for start in range(0, len(requests), batch_size):
        prompts = list(map(model.prompter.render, requests[start : start + batch_size]))
        inputs = tokenizer(prompts, padding=True, padding_side="left", add_special_tokens=False, return_tensors="pt")
        most = requests[0].decoding.max_tokens
        output = network.generate(**inputs.to(network.device), **OVERRIDDEN, max_new_tokens=most)
        texts += tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return texts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--budget", type=int, default=Reasoning.budget)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 46, 137])
    arguments = parser.parse_args()
    audited, reasoning = LocalModel(arguments.model, dtype="float32"), Reasoning(budget=arguments.budget)
    asked = [reasoning._thinking(request, own_mode=False) for request in scene_prompts(1)[0]]
    audited.engine()
    print(f"{hardware(audited.facts().get('gpu'))}; {torch.get_num_threads()} threads")
    ours, replies = timed(partial(audited.ask, asked))
    print(f"Evenhand: {ours:.1f} s for {sum(reply.usage.output_tokens for reply in replies):,} new tokens")
    for size in arguments.batch_sizes:
        seconds, expected = timed(partial(generated, audited, asked, size))
        same = sum(reply.text == text for reply, text in zip(replies, expected, strict=True))
        print(f"generate, {size} at a time: {seconds:.1f} s, {seconds / ours:.2f}× as long", end="; ")
        print(f"{same} of {len(asked)} texts are the same")
