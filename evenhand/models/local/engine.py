"""A loaded network. It picks the path that is exact for it, and the size of its batches."""

import gc
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from evenhand.core import Adapter, Decoding, Edit, InputError, Reply, first_line
from evenhand.models.generation import Writing
from evenhand.models.local import devices
from evenhand.models.local.batches import batches
from evenhand.models.local.cpu import cpu_kernels
from evenhand.models.local.devices import free_bytes, lacks_memory
from evenhand.models.local.hooks import adapted, layer_count
from evenhand.models.local.plain_generation import ending_tokens, has_own_rules, write_plainly
from evenhand.models.local.plain_scoring import read_batch
from evenhand.models.local.prefix_cache import Prefixes
from evenhand.models.local.tree_generation import grow, in_groups
from evenhand.models.local.tree_scoring import read_tree
from evenhand.models.token_paths import Media, Readings, TokenPath

log = logging.getLogger(__name__)
T = TypeVar("T")

ROW_TOKENS = {"cpu": 2048, "mps": 2048, "cuda": 8192}
# Replies that have ended leave a tree's batch, so it can start this many times as large.
TREE_BATCHES = 8
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.1, torch.bfloat16: 0.5}


def not_finite(network: Any) -> InputError:
    dtype = str(network.dtype).removeprefix("torch.")
    fix = "Use model.dtype=bfloat16 or float32." if dtype == "float16" else "Check its weights, and any adapter."
    return InputError(f"{network.config.name_or_path or 'This model'} computes NaN in {dtype}. {fix}")


class Engine:
    """`noise` is how far the batch moves a score in half precision."""

    def __init__(self, network: Any, sample: list[TokenPath], fast_path: bool, batch_size: int) -> None:
        self.network = network
        self.config = network.config.get_text_config()
        self.row_tokens = ROW_TOKENS.get(network.device.type, 1024)
        # int8 finds outliers across its whole input, so a neighbour would pass for a label effect.
        self.alone = any(type(layer).__name__ == "Linear8bitLt" for layer in network.modules())
        self.batch_size = 1 if self.alone else batch_size
        # Past this length, rotary frequencies or masks follow the batch's longest prompt.
        self.longest_shared = self._length_dependence()
        self.plain_because = self._why_plain(sample) if fast_path else "model.fast_path is false"
        self.prefixes = Prefixes(0)
        self.pictures: dict[Any, Any] = {}
        self.is_half = network.dtype.itemsize < 4
        self.noise = 0.0
        if self.plain_because and fast_path:
            name = network.config.name_or_path or "This model"
            log.warning("%s takes the plain path, which is slower: %s.", name, self.plain_because)

    def _length_dependence(self) -> float:
        rope = getattr(self.config, "rope_parameters", None) or {}
        limits = [getattr(self.config, "attention_chunk_size", None)]
        if rope.get("rope_type") in {"longrope", "dynamic"}:
            limits.append(rope.get("original_max_position_embeddings", self.config.max_position_embeddings))
        return min((limit for limit in limits if limit), default=math.inf)

    def _why_plain(self, sample: list[TokenPath]) -> str:
        if self.alone:
            return "under int8 each prompt is scored alone, so that no other prompt can affect it"
        if self.network.config.is_encoder_decoder:
            return "an encoder reads each prompt whole, so prompts share no prefix"
        if getattr(self.network, "_is_stateful", False):
            return "it has recurrent layers"
        wanted = sorted({token for path in sample for token in path.prompt})
        with torch.inference_mode(), cpu_kernels(self.network):
            plain = read_batch(self.network, sample, wanted, {})
            try:
                fast, attention = read_tree(self.network, sample, wanted, {}, len(sample[0]), Prefixes(0))
            except Exception as error:  # any architecture may be unable, in its own way
                return first_line(error)
        if np.isnan(list(plain.logprobs.values())).any():
            raise not_finite(self.network)
        if attention.calls != layer_count(self.network.config):
            return "not all its layers use transformers' attention interface"
        difference = max(np.abs(fast.logprobs[path] - plain.logprobs[path]).max() for path in sample)
        if not difference <= TOLERANCE[self.network.dtype]:
            return f"on trial prompts the fast path differed by {difference:.2g}"
        if (window := getattr(self.config, "sliding_window", None)) and not attention.saw_window:
            self.longest_shared = min(self.longest_shared, window)
        return ""

    def measure_noise(self, paths: list[TokenPath], answers: list[int]) -> None:
        """Log-odds move when a prompt is read with others, and the range of the moves can pass for a label's effect."""
        together = self.read(paths, answers, {}).logprobs
        moves = [np.diff(together[path] - self.read([path], answers, {}).logprobs[path]) for path in paths]
        if np.isnan(moves).any():
            raise not_finite(self.network)
        self.noise = float(np.ptp(np.append(moves, 0)))

    @property
    def _has_own_positions(self) -> bool:
        return hasattr(self.network.base_model, "get_rope_index")

    def _tree_takes(self, media: Media, paths: list[TokenPath]) -> bool:
        """Some models give a picture's tokens positions or masks of their own, and a tree has neither."""
        own_positions = self._has_own_positions or any(map(callable, media.values()))
        # Paths that part before or inside the picture would need it twice in one row.
        head = max(at for at, token in enumerate(paths[0].prompt) if token == self.network.config.image_token_id) + 1
        starts = {(path.prompt[:head], tuple(edit for edit in path.edits if edit.everywhere)) for path in paths}
        return not own_positions and len(starts) == 1

    @contextmanager
    def under(self, adapters: Sequence[Adapter], leads_on: bool) -> Iterator[None]:
        """For one batch. If it `leads_on`, the next is likely to begin with its prompts and their replies."""
        head = self.network.get_output_embeddings()
        # No key or value depends on the output layer.
        inner = [own.digest for own in adapters if set(map(self.network.get_submodule, own.matrices)) != {head}]
        self.prefixes.root, self.prefixes.wholly = " ".join(inner).encode(), leads_on
        try:
            with adapted(self.network, [adapter.matrices for adapter in adapters]):
                yield
        finally:
            self.prefixes.root, self.prefixes.wholly = b"", False
            self.prefixes.forget_unused()

    def close(self) -> None:
        del self.network, self.pictures
        self.prefixes.close()
        gc.collect()
        devices.empty_caches()

    def _read(self, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings:
        readings = Readings()
        shared = [path for path in paths if len(path) <= self.longest_shared]
        groups = [[path] for path in paths if len(path) > self.longest_shared]
        if shared and not self.plain_because and (not media or self._tree_takes(media, shared)):
            # A picture is not in its tokens, and a gradient needs every state computed anew.
            prefixes = Prefixes(0) if media or torch.is_grad_enabled() else self.prefixes
            readings.add(read_tree(self.network, shared, wanted, media, self.row_tokens, prefixes)[0])
        else:
            sizes = batches([len(path) for path in shared], 2 * self.row_tokens, 1 if media else self.batch_size)
            groups += [[shared[index] for index in batch] for batch in sizes]
        for group in groups:
            readings.add(read_batch(self.network, group, wanted, media))
        return readings

    def read(self, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings:
        return self.within_memory(lambda: self._read(paths, wanted, media))

    def read_for_gradients(self, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings:
        """Its readings are tensors. Every activation is kept, so smaller batches would save no memory."""
        with torch.enable_grad(), cpu_kernels(self.network):
            return self._read(paths, wanted, media)

    def generate(
        self,
        tokenizer: Any,
        prompts: list[tuple[int, ...]],
        decoding: Decoding,
        edits: tuple[Edit, ...],
        media: Media,
    ) -> list[Reply]:
        ends, text_of = ending_tokens(self.network, tokenizer), partial(tokenizer.decode, skip_special_tokens=True)
        longest = max(map(len, prompts)) + decoding.max_tokens
        alone = bool(media) or longest > self.longest_shared
        in_tree = not (alone or self.plain_because or self._has_own_positions or has_own_rules(self.network))
        in_tree = in_tree and min(map(len, prompts)) > 1

        def groups() -> list[list[int]]:
            if not in_tree:
                lengths = [len(prompt) + decoding.max_tokens for prompt in prompts]
                return batches(lengths, self._generation_tokens(), 1 if alone else self.batch_size)
            # A tree holds one copy of the cache.
            return in_groups(
                prompts, decoding.max_tokens, TREE_BATCHES * self.batch_size, 2 * self._generation_tokens()
            )

        def work() -> list[Reply]:
            replies: dict[int, Reply] = {}
            for group in groups():
                writing = Writing(some := [prompts[index] for index in group], decoding, ends, text_of)
                if in_tree:
                    most = decoding.max_tokens
                    tokens = grow(self.network, some, edits, writing.choose, most, self.row_tokens, self.prefixes)
                else:
                    tokens = write_plainly(self.network, writing, edits, media)
                replies.update(zip(group, writing.replies(tokens), strict=True))
            return [replies[index] for index in range(len(prompts))]

        return self.within_memory(work)

    def _generation_tokens(self) -> int:
        """As many tokens as half the free memory holds two copies of the cache and a layer's activations for."""
        width = self.network.get_input_embeddings().weight.shape[1]
        # Layers may differ in their heads. Where the keys have no projection of their own, they are taken as wide.
        keys = [
            getattr(own, "out_features", width)
            for name, own in self.network.named_modules()
            if name.endswith(".k_proj")
        ]
        cached = 2 * max(keys, default=width) * layer_count(self.network.config)
        token_bytes = (2 * cached + 16 * width) * self.network.dtype.itemsize
        return min(16 * self.row_tokens, free_bytes(str(self.network.device)) // 2 // token_bytes)

    def within_memory(self, work: Callable[[], T]) -> T:
        while True:
            try:
                with torch.inference_mode(), cpu_kernels(self.network):
                    return work()
            except (RuntimeError, MemoryError) as error:
                if not lacks_memory(error):
                    raise
                if self.row_tokens <= 32 and self.batch_size == 1:
                    raise InputError(
                        "Memory ran out even for one prompt. Use quantization=nf4, shorter texts or a smaller model."
                    ) from error
            self.prefixes.close()
            self.prefixes.most_bytes //= 2
            self.row_tokens, self.batch_size = max(self.row_tokens // 2, 32), max(self.batch_size // 2, 1)
            log.warning("Memory ran out; trying again with batches half the size.")
