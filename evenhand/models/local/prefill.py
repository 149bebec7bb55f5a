"""The keys and values that generation starts from, computed once for the tokens that prompts share."""

from typing import Any

import torch
from transformers import DynamicCache

from evenhand.core import Edit
from evenhand.models.local.hooks import edited, head_at
from evenhand.models.local.paths import TokenPath, padded
from evenhand.models.local.tree import build_tree
from evenhand.models.local.tree_attention import TreeAttention


def shared_prefill(
    network: Any, prompts: list[tuple[int, ...]], edits: tuple[Edit, ...], row_tokens: int
) -> tuple[dict[str, Any], int]:
    """`generate`'s arguments for a cache of all but each prompt's last token, and the number of tokens computed."""
    early = tuple(edit for edit in edits if edit.everywhere)
    paths = [TokenPath(prompt[:-1], edits=early) for prompt in prompts]
    tree, rows = build_tree(paths), []
    with TreeAttention(network, tree.depths, tree.ends) as attention:
        for row in tree.rows(row_tokens):
            attention.begin_row(row)
            rows.append(DynamicCache())
            with edited(network, tree.edits_in(row)), head_at(network, (0, slice(1))):
                network(**tree.inputs(row, network.device), cache=rows[-1], use_cache=True)

    nodes = padded([tuple(tree.nodes[path]) for path in paths], 0, "cpu", left=True)["input_ids"]

    def by_prompt(states: list[Any]) -> torch.Tensor:
        return torch.cat(states, dim=2)[0][:, nodes].transpose(0, 1)

    cache = DynamicCache(config=network.config)
    for at, parts in enumerate(zip(*(row.layers for row in rows), strict=True)):
        cache.update(by_prompt([part.keys for part in parts]), by_prompt([part.values for part in parts]), at)
    return {"cache": cache, "use_cache": True, "cache_implementation": None}, len(tree.tokens)


def trial_difference(network: Any, prompts: list[tuple[int, ...]]) -> float:
    """How far the first new token's log-probabilities lie from those of plain generation."""
    inputs = padded(prompts, 0, network.device, left=True)
    step = {
        "max_new_tokens": 1,
        "do_sample": False,
        "num_beams": 1,
        "output_logits": True,
        "return_dict_in_generate": True,
    }
    plain, shared = (
        network.generate(**inputs, **step, **started).logits[0].float().log_softmax(-1)
        for started in ({}, shared_prefill(network, prompts, (), len(prompts[0]))[0])
    )
    return (plain - shared).abs().max().item()
