"""The keys and values of tokens that were already computed, for later prompts that begin the same way."""

import os
import tempfile
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import torch
from torch import Tensor

States = tuple[Tensor, Tensor]
"""A layer's keys and values, each of shape (tokens, heads, width)."""


class _InFile:
    """A tensor's rows, read through the system's file cache."""

    def __init__(self, file: IO[bytes], tensor: Tensor) -> None:
        data = tensor.cpu().contiguous().view(torch.uint8).numpy()
        self._file, self._offset, self._shape = file, file.seek(0, os.SEEK_END), data.shape
        self._like = tensor.new_empty(0)
        file.write(data.data)
        file.flush()

    def __getitem__(self, rows: list[int]) -> Tensor:
        data = np.memmap(self._file, np.uint8, "r", self._offset, self._shape)[rows]
        return torch.from_numpy(np.asarray(data)).view(self._like.dtype).to(self._like.device)


@dataclass(eq=False)
class _Batch:
    layers: list[tuple[Tensor | _InFile, Tensor | _InFile]]
    size: int


@dataclass
class Prefixes:
    """Once it is full, it keeps no more. In a file, it keeps every token, and forgets none.

    `root` names the weights in use. `wholly` asks it to keep whole prompts, and not only what all of them share.
    """

    most_bytes: int
    in_file: bool = False
    root: bytes = b""
    wholly: bool = False
    _places: dict[bytes, tuple[_Batch, int]] = field(default_factory=dict)
    _batches: set[_Batch] = field(default_factory=set)
    _used: set[_Batch] = field(default_factory=set)
    _file: IO[bytes] | None = None

    @property
    def keeps_all(self) -> bool:
        return self.wholly or self.in_file

    def __contains__(self, name: bytes) -> bool:
        return name in self._places

    def keep(self, names: list[bytes], layers: list[States]) -> None:
        size = sum(states.nbytes for layer in layers for states in layer)
        if not names or size + sum(batch.size for batch in self._batches) > self.most_bytes:
            return
        try:
            batch = _Batch([(self._put(keys), self._put(values)) for keys, values in layers], size)
        except OSError:  # a full disk costs only time
            self.most_bytes = 0
            return
        self._places |= {name: (batch, row) for row, name in enumerate(names)}
        self._batches.add(batch)
        self._used.add(batch)

    def _put(self, tensor: Tensor) -> Tensor | _InFile:
        if not self.in_file:
            return tensor
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        return _InFile(self._file, tensor)

    def recall(self, names: list[bytes]) -> "Recalled":
        rows: dict[_Batch, list[int]] = {}
        order: dict[_Batch, list[int]] = {}
        for at, (batch, row) in enumerate(map(self._places.__getitem__, names)):
            rows.setdefault(batch, []).append(row)
            order.setdefault(batch, []).append(at)
        self._used.update(rows)
        return Recalled(rows, np.array([at for own in order.values() for at in own], np.int64))

    def forget_unused(self) -> None:
        """Whatever was neither kept nor recalled since the last call."""
        if not self.in_file:
            self._places = {name: place for name, place in self._places.items() if place[0] in self._used}
            self._batches, self._used = self._used, set()

    def close(self) -> None:
        self._places, self._batches, self._used = {}, set(), set()
        if self._file:
            self._file.close()
            self._file = None


@dataclass
class Recalled:
    """`order` says which of the names that were asked for each row is."""

    rows: dict[_Batch, list[int]]
    order: np.ndarray

    def states(self, layer: int) -> list[States]:
        return [(batch.layers[layer][0][rows], batch.layers[layer][1][rows]) for batch, rows in self.rows.items()]
