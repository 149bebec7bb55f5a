"""Token paths merged into a prefix tree, so that each shared token is computed once."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import torch

from evenhand.core import Edit
from evenhand.models.token_paths import TokenPath

# A node's key is its token, with the number of its set of edits in the bits above.
TOKEN_BITS = 32


def name_after(before: bytes, token: int, edits: tuple[Edit, ...]) -> bytes:
    """A token's name stands for all that its states depend on."""
    own = f"{token} {' '.join(edit.digest for edit in edits)}"
    return blake2b(before + own.encode(), digest_size=16).digest()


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
