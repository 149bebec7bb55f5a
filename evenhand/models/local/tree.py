"""The fast path: paths merged into a prefix tree, so that each shared token is computed once."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from evenhand.core import Capture, Edit
from evenhand.models.local.hooks import captured, edited, head_at, last_layer_at
from evenhand.models.local.paths import Media, Readings, TokenPath, as_table, captured_layers, wanted_logprobs
from evenhand.models.local.prefixes import Prefixes, Recalled, name_after
from evenhand.models.local.tree_attention import TreeAttention

# A node's key is its token, with the number of its set of edits in the bits above.
TOKEN_BITS = 32


@dataclass
class PrefixTree:
    """Nodes in depth-first order: node j lies on the way to node i exactly if j <= i < ends[j]."""

    tokens: np.ndarray
    depths: np.ndarray
    ends: np.ndarray
    edits: list[tuple[Edit, ...]]
    nodes: dict[TokenPath, np.ndarray]

    def names(self, root: bytes) -> list[bytes]:
        found, branch = [], [root]
        for token, depth, edits in zip(self.tokens.tolist(), self.depths.tolist(), self.edits, strict=True):
            found.append(name_after(branch[depth], token, edits))
            branch[depth + 1 :] = found[-1:]
        return found

    def inputs(self, row: np.ndarray, device: Any) -> dict[str, torch.Tensor]:
        columns = {"input_ids": self.tokens, "position_ids": self.depths}
        return {name: torch.from_numpy(values[None, row]).to(device) for name, values in columns.items()}

    def edits_in(self, row: np.ndarray) -> dict[Edit, torch.Tensor]:
        own = [self.edits[node] for node in row]
        # The longest sets come first, since they say in which order two edits of one layer act.
        order = dict.fromkeys(edit for edits in sorted(dict.fromkeys(own), key=len, reverse=True) for edit in edits)
        return {edit: torch.tensor([[edit in edits for edits in own]]) for edit in order}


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
    sets = list(edit_sets)
    return PrefixTree(tokens, np.concatenate(new_depths), ends[:count], [sets[at] for at in set_numbers], nodes)


@dataclass
class Walk:
    """Takes a tree through a network row by row, leaving out the nodes that `prefixes` knows."""

    network: Any
    tree: PrefixTree
    prefixes: Prefixes

    def __post_init__(self) -> None:
        self.attention = TreeAttention(self.network, self.tree.depths, self.tree.ends)
        self.names = self.tree.names(self.prefixes.root)
        self.known = np.array([name in self.prefixes for name in self.names])
        self.computed = 0

    def recall(self, nodes: np.ndarray) -> Recalled:
        return self.prefixes.recall([self.names[node] for node in nodes])

    def rows(self, most_tokens: int, read: np.ndarray | None = None) -> Generator[np.ndarray, None, None]:
        """The caller makes a pass for each. Nodes that are `read` are computed even if they are known.

        Without those, the caller wants the states, and finds a row's in `attention.kept` after its pass.
        """
        tree, new = self.tree, ~self.known
        wanted = new if read is None else new | np.isin(np.arange(len(new)), read)
        todo, skipped = np.flatnonzero(wanted), np.flatnonzero(~wanted)
        # The trunk, such as a system message, is what the next batch is likely to share.
        lasting = new & (self.prefixes.keeps_all | (tree.ends == len(new))) & (self.prefixes.most_bytes > 0)
        self.computed = len(todo)
        for row in np.array_split(todo, math.ceil(len(todo) / most_tokens)) if len(todo) else ():
            above = skipped[np.searchsorted(row, skipped) < np.searchsorted(row, tree.ends[skipped])]
            keep = lasting[row] | (read is None)
            self.attention.begin_row(row, above, self.recall(above), keep)
            with self.attention, edited(self.network, tree.edits_in(row)):
                yield row
            states, stay = self.attention.kept, lasting[row][keep]
            kept = states if stay.all() else [(keys[stay], values[stay]) for keys, values in states]
            self.prefixes.keep([self.names[node] for node in row[lasting[row]]], kept)


def read_tree(
    network: Any, paths: list[TokenPath], wanted: list[int], media: Media, row_tokens: int, prefixes: Prefixes
) -> tuple[Readings, TreeAttention]:
    """Run the tree through the network, `row_tokens` nodes at a time."""
    tree = build_tree(paths)
    answers = {path: nodes[len(path.prompt) - 1 :] for path, nodes in tree.nodes.items()}
    watched = {
        path: nodes[: len(path.prompt)][-path.capture.tokens :] for path, nodes in tree.nodes.items() if path.capture
    }
    read = np.unique(np.concatenate(list(answers.values())))
    layers, walk = captured_layers(paths), Walk(network, tree, prefixes)
    # The whole last layer is needed wherever its output is watched.
    used = np.unique(np.concatenate([read, *watched.values()]))

    logprobs, outputs, computed = [], [], []
    # Image features fill the image tokens of one pass, so those must not be cut apart.
    with closing(walk.rows(len(tree.tokens) if media else row_tokens, used)) as rows:
        for row in rows:
            here = torch.from_numpy(np.flatnonzero(np.isin(row, read)))
            with (
                captured(network, layers) as output,
                last_layer_at(network, torch.from_numpy(np.flatnonzero(np.isin(row, used)))),
                head_at(network, (0, here)),
            ):
                logits = network(**tree.inputs(row, network.device), use_cache=False, **media).logits
            logprobs.append(wanted_logprobs(logits, wanted))
            outputs.append(output)
            computed.append(row)

    table = as_table(torch.cat(logprobs))
    readings = Readings({path: table[np.searchsorted(read, at)] for path, at in answers.items()}, {}, walk.computed)
    hidden = {layer: np.concatenate([output[layer][0] for output in outputs]) for layer in layers}
    for path in watched:
        at = np.searchsorted(np.concatenate(computed), watched[path])
        readings.activations[path] = np.stack([hidden[layer][at] for layer in (path.capture or Capture(())).layers])
    return readings, walk.attention
