"""Scoring on the fast path: a prefix tree goes through the network, a row of nodes at a time."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from evenhand.core import Capture
from evenhand.models.local.batches import as_table, captured_layers
from evenhand.models.local.hooks import captured, edited, head_at, last_layer_at
from evenhand.models.local.prefix_cache import Prefixes, Recalled
from evenhand.models.local.tree_attention import TreeAttention
from evenhand.models.prefix_tree import PrefixTree, build_tree
from evenhand.models.token_paths import Media, Readings, TokenPath, wanted_logprobs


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
