"""The few calls that Evenhand makes to llama.cpp's library, through llama-cpp-python."""

import ctypes
import os
import weakref
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
import torch

from evenhand.core import InputError
from evenhand.models.gguf.sequences import BATCH, HELD, SEQUENCES, Entry

ERROR_LEVEL = 4
# From 64 tokens in a pass on, attention on a CPU adds up in tiles, and rounds by where a prompt lies in the batch.
PASS = 60
_KINDS = {
    str(number): name.split("_", 3)[3].lower()
    for name, number in vars(llama).items()
    if name.startswith(("LLAMA_FTYPE_MOSTLY_", "LLAMA_FTYPE_ALL_"))
}
_errors: deque[str] = deque(maxlen=8)


@llama.llama_log_callback
def _note_errors(level: int, text: bytes, _: Any) -> None:
    if level == ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


llama.llama_log_set(_note_errors, ctypes.c_void_p(0))
llama.llama_backend_init()


def build() -> tuple[str, str]:
    return llama.__version__, llama.llama_print_system_info().decode()


def _failure(path: Path, what: str) -> InputError:
    cause = next((line for line in _errors if "error" in line.lower()), _errors[-1] if _errors else "it gave no cause")
    _errors.clear()
    return InputError(f"llama.cpp could not {what} {path.name}: {cause[:300]}. Check the file and the free memory.")


def quantize(source: Path, target: Path, kind: str) -> None:
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{kind.upper()}")
    settings.nthread = torch.get_num_threads()
    if llama.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(settings)):
        raise _failure(source, "quantize")


def _open(path: Path, vocabulary_only: bool) -> Any:
    settings = llama.llama_model_default_params()
    settings.vocab_only = vocabulary_only
    if not (model := llama.llama_model_load_from_file(os.fsencode(path), settings)):
        raise _failure(path, "load")
    return model


def _stated(model: Any, key: str) -> str:
    text = ctypes.create_string_buffer(256)
    llama.llama_model_meta_val_str(model, key.encode(), text, len(text))
    return text.value.decode(errors="replace")


class Vocabulary:
    """A file's tokens and template. It loads no weights."""

    def __init__(self, path: Path) -> None:
        model = _open(path, vocabulary_only=True)
        weakref.finalize(self, llama.llama_model_free, model)
        self._own = llama.llama_model_get_vocab(model)
        self.size = llama.llama_vocab_n_tokens(self._own)
        self.template = (llama.llama_model_chat_template(model, None) or b"").decode()
        self.bos, self.eos = llama.llama_vocab_bos(self._own), llama.llama_vocab_eos(self._own)
        self.adds_bos = llama.llama_vocab_get_add_bos(self._own)
        self.quantization = _KINDS.get(_stated(model, "general.file_type"), "")
        family = _stated(model, "general.architecture")
        self.trained_context = int(_stated(model, f"{family}.context_length") or 0)
        self.window = int(_stated(model, f"{family}.attention.sliding_window") or 0)
        kinds = ("is_recurrent", "is_hybrid", "is_diffusion", "has_encoder")
        self.only_attends = not any(getattr(llama, f"llama_model_{kind}")(model) for kind in kinds)

    def spelt(self, token: int) -> str:
        return llama.llama_vocab_get_text(self._own, token).decode(errors="replace") if token >= 0 else ""

    @cached_property
    def controls(self) -> list[str]:
        return [self.spelt(token) for token in range(self.size) if llama.llama_vocab_is_control(self._own, token)]

    @cached_property
    def ends(self) -> set[int]:
        return {token for token in range(self.size) if llama.llama_vocab_is_eog(self._own, token)}

    def encode(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (-llama.llama_tokenize(self._own, data, len(data), None, 0, False, True)))()
        llama.llama_tokenize(self._own, data, len(data), tokens, len(tokens), False, True)
        return list(tokens)

    def _piece(self, token: int) -> bytes:
        piece = ctypes.create_string_buffer(-llama.llama_token_to_piece(self._own, token, b"", 0, 0, False))
        llama.llama_token_to_piece(self._own, token, piece, len(piece), 0, False)
        return piece.raw

    def decode(self, tokens: Sequence[int]) -> str:
        """Piece by piece, as the server does. The library's own detokenizer tidies spaces away."""
        return b"".join(map(self._piece, tokens)).decode(errors="replace")


class Context:
    """The weights, and `cells` places for tokens, which sequences share."""

    def __init__(self, files: Sequence[Path], cells: int) -> None:
        self.path, self.cells, self._model = files[0], cells, _open(files[0], vocabulary_only=False)
        # Some families have a window that their file does not state.
        if 0 < llama.llama_model_n_swa(self._model) < cells:
            llama.llama_model_free(self._model)
            raise InputError(f"{self.path.name} has a sliding window. Use model.fast_path=false, with llama-server.")
        self._width = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self._model))
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_seq_max, settings.n_batch, settings.n_ubatch = cells, SEQUENCES, BATCH, PASS
        settings.n_threads = settings.n_threads_batch = torch.get_num_threads()
        settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        settings.kv_unified = settings.swa_full = True
        self._own = llama.llama_init_from_model(self._model, settings)
        self._batch = llama.llama_batch_init(BATCH, 0, SEQUENCES)
        adapters = [llama.llama_adapter_lora_init(self._model, os.fsencode(path)) for path in files[1:]]
        given = (llama.llama_adapter_lora_p_ctypes * len(adapters))(*adapters)
        scales = (ctypes.c_float * len(adapters))(*[1.0] * len(adapters))
        if not (self._own and all(adapters)) or llama.llama_set_adapters_lora(self._own, given, len(given), scales):
            self.close()
            raise _failure(files[-1], "load")
        self._memory = llama.llama_get_memory(self._own)

    def copy(self, source: int, target: int, length: int) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def remove(self, sequence: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, -1, -1)

    def clear(self) -> None:
        llama.llama_memory_clear(self._memory, False)

    def hold(self, sequence: int, length: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, length, -1)
        state = (ctypes.c_uint8 * llama.llama_state_seq_get_size(self._own, sequence))()
        llama.llama_state_seq_get_data(self._own, state, len(state), sequence)
        self.clear()
        if length and not llama.llama_state_seq_set_data(self._own, state, len(state), HELD):
            raise _failure(self.path, "run")

    def decode(self, entries: Sequence[Entry]) -> np.ndarray:
        batch = self._batch
        batch.n_tokens = len(entries)
        for at, entry in enumerate(entries):
            batch.token[at], batch.pos[at], batch.logits[at] = entry.token, entry.position, entry.read
            batch.n_seq_id[at] = len(entry.sequences)
            for place, sequence in enumerate(entry.sequences):
                batch.seq_id[at][place] = sequence
        if llama.llama_decode(self._own, batch):
            raise _failure(self.path, "run")
        rows = (llama.llama_get_logits_ith(self._own, at) for at, entry in enumerate(entries) if entry.read)
        return np.array([np.ctypeslib.as_array(row, (self._width,)) for row in rows]).reshape(-1, self._width)

    def close(self) -> None:
        llama.llama_batch_free(self._batch)
        llama.llama_free(self._own)
        llama.llama_model_free(self._model)
