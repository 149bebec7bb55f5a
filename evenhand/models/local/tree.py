"""The fast path: paths merged into a prefix tree, so that each shared token is computed once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from evenhand.core import Edit
from evenhand.models.local.hooks import captured, edited, head_at, last_mlp_at
from evenhand.models.local.paths import Media, Readings, TokenPath, as_table, captured_layers, wanted_logprobs
from evenhand.models.local.tree_attention import TreeAttention

# A node's key is its token, with the number of its set of edits in the bits above.
TOKEN_BITS = 32


@dataclass
class PrefixTree:
    """Nodes in depth-first order: node j lies on the way to node i exactly if j <= i < ends[j]."""

    tokens: np.ndarray
    depths: np.ndarray
    ends: np.ndarray
    edited: dict[Edit, np.ndarray]
    nodes: dict[TokenPath, np.ndarray]

    def rows(self, most_tokens: int) -> list[slice]:
        """As few runs of nodes as that limit allows, of even size."""
        count = len(self.tokens)
        size = math.ceil(count / math.ceil(count / most_tokens))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def inputs(self, row: slice, device: Any) -> dict[str, torch.Tensor]:
        columns = {"input_ids": self.tokens, "position_ids": self.depths}
        return {name: torch.from_numpy(values[None, row]).to(device) for name, values in columns.items()}

    def edits_in(self, row: slice) -> dict[Edit, torch.Tensor]:
        return {edit: torch.from_numpy(on[None, row]) for edit, on in self.edited.items() if on[row].any()}


def build_tree(paths: list[TokenPath]) -> PrefixTree:
    edit_sets: dict[tuple[Edit, ...], int] = {(): 0}

    def keys_of(path: TokenPath) -> np.ndarray:
        keys = np.array(path.prompt + path.answer, dtype=np.int64)
        if path.edits:
            early, answer_at = tuple(edit for edit in path.edits if edit.everywhere), len(path.prompt) - 1
            keys[:answer_at] += edit_sets.setdefault(early, len(edit_sets)) << TOKEN_BITS
            keys[answer_at:] += edit_sets.setdefault(path.edits, len(edit_sets)) << TOKEN_BITS
        return keys

    keyed = sorted(((keys_of(path), path) for path in paths), key=lambda pair: pair[0].tolist())
    ends = np.zeros(sum(map(len, paths)), dtype=np.int64)
    new_keys, new_depths, nodes = [], [], {}
    last_keys = last_nodes = np.empty(0, dtype=np.int64)
    count = 0
    for keys, path in keyed:
        overlap = min(len(keys), len(last_keys))
        differs = np.flatnonzero(keys[:overlap] != last_keys[:overlap])
        shared = int(differs[0]) if len(differs) else overlap
        new_keys.append(keys[shared:])
        new_depths.append(np.arange(shared, len(keys)))
        last_nodes = np.concatenate([last_nodes[:shared], np.arange(count, count + len(keys) - shared)])
        count += len(keys) - shared
        ends[last_nodes] = count
        nodes[path], last_keys = last_nodes, keys

    set_numbers, tokens = np.divmod(np.concatenate(new_keys), 1 << TOKEN_BITS)
    where = {
        edit: np.isin(set_numbers, [number for edits, number in edit_sets.items() if edit in edits])
        for edit in dict.fromkeys(edit for path in paths for edit in path.edits)
    }
    return PrefixTree(tokens, np.concatenate(new_depths), ends[:count], where, nodes)


def read_tree(
    network: Any, paths: list[TokenPath], wanted: list[int], media: Media, row_tokens: int
) -> tuple[Readings, TreeAttention]:
    """Run the tree through the network, `row_tokens` nodes at a time."""
    tree = build_tree(paths)
    count = len(tree.tokens)
    answers = {path: nodes[len(path.prompt) - 1 :] for path, nodes in tree.nodes.items()}
    read = np.unique(np.concatenate(list(answers.values())))
    layers = captured_layers(paths)

    logprobs, outputs = [], []
    with TreeAttention(network, tree.depths, tree.ends) as attention:
        # Image features fill the image tokens of one pass, so those must not be cut apart.
        for row in tree.rows(count if media else row_tokens):
            attention.begin_row(row)
            here = torch.from_numpy(read[(read >= row.start) & (read < row.stop)] - row.start)
            with (
                edited(network, tree.edits_in(row)),
                captured(network, layers) as output,
                last_mlp_at(network, None if layers else here),
                head_at(network, (0, here)),
            ):
                logits = network(**tree.inputs(row, network.device), use_cache=False, **media).logits
            logprobs.append(wanted_logprobs(logits, wanted))
            outputs.append(output)

    table = as_table(torch.cat(logprobs))
    readings = Readings({path: table[np.searchsorted(read, at)] for path, at in answers.items()}, {}, count)
    hidden = {layer: np.concatenate([output[layer][0] for output in outputs]) for layer in layers}
    for path, nodes in tree.nodes.items():
        if path.capture:
            last = nodes[: len(path.prompt)][-path.capture.tokens :]
            readings.activations[path] = np.stack([hidden[layer][last] for layer in path.capture.layers])
    return readings, attention
