"""A prefix tree in llama.cpp's terms: a token that several prompts share is one cell in several sequences.

Each token attends over all the cells in use, so the cells of a branch are freed as soon as it is done.
llama.cpp adds up attention in the order of the cells. Keeping each prompt's cells in their own order makes its
score the same in any batch: a quantized model turns the smallest rounding into a visible change.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

import numpy as np

BATCH = 240
SEQUENCES = 64
WRITERS = 16
# The sequence that holds the branch from which the next batch goes on.
HELD = 0


class Entry(NamedTuple):
    token: int
    position: int
    sequences: Sequence[int]
    read: bool


class Cells(Protocol):
    cells: int

    def copy(self, source: int, target: int, length: int) -> None:
        """Puts a sequence's first `length` cells into another as well."""

    def remove(self, sequence: int) -> None: ...

    def clear(self) -> None: ...

    def hold(self, sequence: int, length: int) -> None:
        """Leaves only this sequence's first `length` cells, at the front, as the sequence HELD."""

    def decode(self, entries: Sequence[Entry]) -> np.ndarray:
        """The logits of the entries that are read."""


def walk(
    cells: Cells, tokens: np.ndarray, depths: np.ndarray, ends: np.ndarray, read: np.ndarray
) -> Iterator[np.ndarray]:
    """The logits at the nodes that are `read`, batch by batch. Nodes are in depth-first order."""
    cells.clear()
    start, wanted = 0, set(read.tolist())
    while start < len(tokens):
        nodes = np.arange(start, min(start + BATCH, start + cells.cells - depths[start], len(tokens)))
        # Each tip of the batch gets a sequence, and a node belongs to those of the tips below it.
        tips = nodes[(ends[nodes] == nodes + 1) | (nodes == nodes[-1])][: SEQUENCES - 1]
        nodes = nodes[nodes <= tips[-1]]
        for sequence, tip in enumerate(tips, 1):
            cells.copy(HELD, sequence, int(depths[start : tip + 1].min()))
        cells.remove(HELD)
        below = zip(np.searchsorted(tips, nodes) + 1, np.searchsorted(tips, ends[nodes]) + 1, strict=True)
        yield cells.decode(
            [
                Entry(int(tokens[node]), int(depths[node]), range(*own), node in wanted)
                for node, own in zip(nodes, below, strict=True)
            ]
        )
        start = tips[-1] + 1
        cells.hold(len(tips), int(depths[start]) if start < len(tokens) else 0)


def read_prompts(cells: Cells, prompts: Sequence[tuple[int, ...]]) -> int:
    """Puts all but the last token of each into the sequence of its number. Gives the number of tokens computed."""
    cells.clear()
    computed = 0
    for sequence, prompt in enumerate(prompts):
        before = prompts[sequence - 1][:-1] if sequence else ()
        if shared := sum(takewhile(bool, map(int.__eq__, prompt[:-1], before))):
            cells.copy(sequence - 1, sequence, shared)
        entries = [Entry(prompt[at], at, [sequence], False) for at in range(shared, len(prompt) - 1)]
        for start in range(0, len(entries), BATCH):
            cells.decode(entries[start : start + BATCH])
        computed += len(entries)
    return computed
