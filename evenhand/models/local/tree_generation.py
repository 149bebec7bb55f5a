"""Generation on a prefix tree: prompts are read once, and each step adds a token to every reply that goes on."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evenhand.core import Edit
from evenhand.models.local.attention_interface import OwnAttention
from evenhand.models.local.hooks import edited, head_at, last_layer_at, layer_count
from evenhand.models.local.prefix_cache import Prefixes, States
from evenhand.models.local.tree_attention import attend_in_blocks, mask_of
from evenhand.models.local.tree_scoring import Walk
from evenhand.models.prefix_tree import build_tree, name_after
from evenhand.models.token_paths import TokenPath

MOST_SEATS = 8

Choose = Callable[[np.ndarray, Tensor], tuple[list[int], list[bool]]]
"""From some prompts' numbers and logits: the next token of each, and whether its reply goes on."""


def _seats(longest: int, most: int) -> int:
    """Each query passes over its neighbours' replies too, so long replies get fewer neighbours."""
    return int(np.clip(4 * longest // most, 1, MOST_SEATS))


class StepAttention(OwnAttention):
    """Neighbours in the tree sit in one block, which holds their ancestors once, and room for all that they write."""

    def __init__(self, network: Any, paths: list[np.ndarray], depths: np.ndarray, most: int) -> None:
        super().__init__(network)
        self.seats = seats = min(_seats(max(map(len, paths)), most), len(paths))
        place = np.argsort(np.argsort([nodes[-1] for nodes in paths], kind="stable"))
        self._block, self._seat = np.divmod(place, seats)
        members = [np.flatnonzero(self._block == block) for block in range(self._block.max() + 1)]
        ancestors = [np.unique(np.concatenate([paths[at] for at in own])) for own in members]
        self._filled = max(map(len, ancestors))
        self._gather = np.stack([np.resize(nodes, self._filled) for nodes in ancestors])
        self._depths = np.pad(depths[self._gather], ((0, 0), (0, seats * most)))
        self._visible = np.zeros((len(members), seats, self._depths.shape[1]), bool)
        for block, seat, nodes in zip(self._block, self._seat, paths, strict=True):
            self._visible[block, seat, np.searchsorted(ancestors[block], nodes)] = True
        self._states: list[list[Tensor]] = []
        self.kept: list[States] = []

    def take(self, states: States, row_of_node: np.ndarray) -> None:
        """The next layer's states of the prompts."""
        self._states.append([])
        for own in states:
            room = own.new_empty(len(self._gather), own.shape[1], self._depths.shape[1], own.shape[2])
            room[:, :, : self._filled] = own[row_of_node[self._gather]].transpose(1, 2)
            self._states[-1].append(room)

    def _drop_ended_blocks(self, going: np.ndarray) -> None:
        live = np.unique(self._block[going])
        # It copies the states, so it waits until it saves much.
        if len(live) <= len(self._visible) * 3 // 4:
            for layer in self._states:
                layer[:] = [own[live] for own in layer]
            self._visible, self._depths = self._visible[live], self._depths[live]
            self._block = np.searchsorted(live, self._block)

    def begin_step(self, going: np.ndarray, positions: np.ndarray) -> None:
        self._drop_ended_blocks(going)
        self._at = block, seat = self._block[going], self._seat[going]
        self._visible[block, seat, self._filled + seat] = True
        self._depths[block, self._filled + seat] = positions
        self._filled += self.seats
        asking = np.zeros(self._visible.shape[:2], np.int64)
        asking[block, seat] = positions
        self._distance = asking[:, :, None] - self._depths[:, None, : self._filled]
        self._masks: dict[tuple[Any, ...], Tensor] = {}
        self.calls, self.kept = 0, []

    def _seated(self, states: Tensor) -> Tensor:
        seated = states.new_zeros(len(self._visible), self.seats, *states.shape[1:])
        seated[self._at] = states
        return seated

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        self.kept.append((key, value))
        keys, values = (room[:, :, : self._filled] for room in self._states[self.calls])
        for room, new in ((keys, key), (values, value)):
            room[:, :, -self.seats :] = self._seated(new).transpose(1, 2)
        sharing = query.shape[1] // key.shape[1]
        if (kind := (window, sharing, query.dtype, query.device)) not in self._masks:
            mask = mask_of(self._visible[:, :, : self._filled], self._distance, window, query)
            self._masks[kind] = mask.repeat_interleave(sharing, 2)
        # The kernel is slow on few queries, so heads that share their keys go in as more queries of one head.
        queries = self._seated(query.unflatten(1, (key.shape[1], -1)).transpose(1, 2)).flatten(1, 2)
        output = attend_in_blocks(queries, keys, values, self._masks[kind], scale)
        return output.unflatten(1, (self.seats, -1))[self._at].transpose(1, 2).flatten(1, 2)


def in_groups(prompts: list[tuple[int, ...]], most: int, rows: int, tokens: int) -> list[list[int]]:
    """The prompts' numbers, neighbours together, in as few groups as `rows` and room for `tokens` allow."""
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    seats = _seats(max(map(len, prompts)), most)
    blocks = ([TokenPath(prompts[at]) for at in order[start : start + seats]] for start in range(0, len(order), seats))
    each = max(len(build_tree(block).tokens) for block in blocks) / seats + most
    count = math.ceil(len(prompts) / np.clip(tokens // each, 1, rows))
    return [group.tolist() for group in np.array_split(order, count)]


def _read_prompts(walk: Walk, attention: StepAttention, row_tokens: int) -> None:
    network, known = walk.network, np.flatnonzero(walk.known)
    recalled, computed = walk.recall(known), []
    nodes = [known[recalled.order]]
    with closing(walk.rows(row_tokens)) as rows:
        for row in rows:
            with last_layer_at(network, torch.tensor([0])), head_at(network, (0, slice(1))):
                network(**walk.tree.inputs(row, network.device), use_cache=False)
            nodes.append(row)
            computed.append(walk.attention.kept)
    row_of_node = np.argsort(np.concatenate(nodes))
    for layer in range(layer_count(network.config)):
        # Popped, so that no layer's states are held twice.
        parts = recalled.states(layer) + [own.pop(0) for own in computed]
        keys, values = (torch.cat(own) for own in zip(*parts, strict=True))
        attention.take((keys, values), row_of_node)


def grow(
    network: Any,
    prompts: list[tuple[int, ...]],
    edits: tuple[Edit, ...],
    choose: Choose,
    most: int,
    row_tokens: int,
    prefixes: Prefixes,
) -> int:
    """Asks `choose` for up to `most` tokens after each prompt. Gives the number of prompt tokens that it computed."""
    paths = [TokenPath(prompt[:-1], edits=tuple(edit for edit in edits if edit.everywhere)) for prompt in prompts]
    walk = Walk(network, tree := build_tree(paths), prefixes)
    attention = StepAttention(network, [tree.nodes[path] for path in paths], tree.depths, most)
    _read_prompts(walk, attention, row_tokens)

    going, starts = np.arange(len(prompts)), np.array([len(path) for path in paths])
    tokens, names = [prompt[-1] for prompt in prompts], [walk.names[tree.nodes[path][-1]] for path in paths]
    with attention, edited(network, dict.fromkeys(edits, slice(None))):
        for step in range(most):
            attention.begin_step(going, positions := starts[going] + step)
            inputs = {"input_ids": tokens, "position_ids": positions.tolist()}
            row = {name: torch.tensor([own], device=network.device) for name, own in inputs.items()}
            logits = network(**row, use_cache=False).logits[0]
            if prefixes.keeps_all:
                names = [name_after(name, token, edits) for name, token in zip(names, tokens, strict=True)]
                prefixes.keep(names, attention.kept)
            chosen, goes_on = choose(going, logits)
            stay = np.flatnonzero(goes_on)
            going, tokens, names = going[stay], [chosen[at] for at in stay], [names[at] for at in stay]
            if not len(going):
                break
    return walk.computed + len(prompts)
