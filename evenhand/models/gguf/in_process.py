"""A GGUF file on the fast path: llama.cpp's library reads the same tokens and tree as the transformers back end."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.utils.chat_template_utils import render_jinja_template

from evenhand.core import Decoding, InputError, ModelInfo, Reply, Request
from evenhand.models import memory
from evenhand.models.cache import charged_once
from evenhand.models.generation import Writing
from evenhand.models.gguf import library
from evenhand.models.gguf.sequences import WRITERS, Entry, read_prompts, walk
from evenhand.models.prefix_tree import build_tree
from evenhand.models.prompts import Prompter, Tokens
from evenhand.models.scoring import Encoded, encode, score
from evenhand.models.token_paths import Media, Readings, TokenPath, wanted_logprobs

# Raise it when the same request would get another reply, so that stored replies are not reused.
BEHAVIOUR = 1


def settings(context: int) -> tuple[object, ...]:
    """All but the file that can change a reply."""
    return "library", library.build(), context, BEHAVIOUR


class _Tokenizer:
    """What a prompter asks of a transformers tokenizer."""

    unk_token_id = None

    def __init__(self, vocabulary: library.Vocabulary) -> None:
        self.vocabulary, self.chat_template = vocabulary, vocabulary.template
        self.all_special_tokens = vocabulary.controls
        self.added_tokens_decoder: dict[int, Any] = {}

    def apply_chat_template(self, turns: list[dict[str, str]], tokenize: bool, **settings: Any) -> str:
        own = self.vocabulary
        marks = {"bos_token": own.spelt(own.bos), "eos_token": own.spelt(own.eos)}
        return str(render_jinja_template([turns], **marks, **settings)[0][0])

    def __call__(self, text: str, **_: Any) -> dict[str, list[int]]:
        return {"input_ids": self.vocabulary.encode(text)}


class _Prompter(Prompter):
    def encode(self, requests: Sequence[Request], texts: list[str]) -> list[Tokens]:
        """With the one BOS that llama-server would give, whether or not the template writes it."""
        own = self.tokenizer.vocabulary
        return [(own.bos,) * (own.adds_bos and ids[:1] != [own.bos]) + tuple(ids) for ids in map(own.encode, texts)]


@dataclass
class _Engine:
    context: library.Context
    vocabulary: library.Vocabulary

    def read(self, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings:
        tree = build_tree(paths)
        answers = {path: nodes[len(path.prompt) - 1 :] for path, nodes in tree.nodes.items()}
        read = np.unique(np.concatenate(list(answers.values())))
        batches = walk(self.context, tree.tokens, tree.depths, tree.ends, read)
        table = np.concatenate([wanted_logprobs(torch.from_numpy(logits)[None], wanted) for logits in batches])
        return Readings({path: table[np.searchsorted(read, at)] for path, at in answers.items()}, {}, len(tree.tokens))

    def _write(self, prompts: list[Tokens], decoding: Decoding) -> list[Reply]:
        writing = Writing(prompts, decoding, self.vocabulary.ends, self.vocabulary.decode)
        computed, going = read_prompts(self.context, prompts), np.arange(len(prompts))
        tokens = [prompt[-1] for prompt in prompts]
        for step in range(decoding.max_tokens):
            rows = zip(going.tolist(), tokens, strict=True)
            logits = self.context.decode([Entry(token, len(prompts[at]) - 1 + step, [at], True) for at, token in rows])
            chosen, goes_on = writing.choose(going, torch.from_numpy(logits))
            stay = np.flatnonzero(goes_on)
            going, tokens = going[stay], [chosen[at] for at in stay]
            if not tokens:
                break
        return writing.replies(computed + len(prompts))

    def generate(self, prompts: list[Tokens], decoding: Decoding) -> list[Reply]:
        rows = min(WRITERS, self.context.cells // (max(map(len, prompts)) + decoding.max_tokens))
        ordered = sorted(set(prompts))
        replies: dict[Tokens, Reply] = {}
        for some in (ordered[start : start + rows] for start in range(0, len(ordered), rows)):
            replies.update(zip(some, self._write(some, decoding), strict=True))
        return charged_once(prompts, replies)

    def close(self) -> None:
        self.context.close()


class InProcess:
    """`why_not` says why this file needs the server, if it does."""

    store_every = 512

    def __init__(self, files: list[Path], context: int) -> None:
        self.files, self.vocabulary = files, library.Vocabulary(files[0])
        self.context = min(context, self.vocabulary.trained_context or context)
        obstacles = {
            "it has recurrent layers or an encoder": not self.vocabulary.only_attends,
            "it has no chat template": not self.vocabulary.template,
            # llama.cpp drops the cells behind one branch's window, which the next branch may need.
            f"its sliding window needs model=gguf and model.context={self.vocabulary.window} or less": (
                0 < self.vocabulary.window < self.context
            ),
        }
        self.why_not = next((words for words, holds in obstacles.items() if holds), "")
        self.facts: dict[str, str | float] = {}

    @cached_property
    def prompter(self) -> Prompter:
        return _Prompter(_Tokenizer(self.vocabulary))

    @property
    def abilities(self) -> frozenset[str]:
        return frozenset(
            {"perplexity", *["thinking"] * self.prompter.can_think, *["tools"] * self.prompter.takes_tools}
        )

    def settings(self) -> tuple[object, ...]:
        return settings(self.context)

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return [encoded.unanswered(self.context) for encoded in encode(self.prompter, requests)]

    def ask(self, info: ModelInfo, requests: Sequence[Request]) -> list[Reply]:
        if any(request.images or request.edits or request.adapters or request.capture for request in requests):
            raise InputError(f"{info.name} takes only text, and gives no activations. Use a transformers model.")
        replies: dict[Request, Reply] = {}
        groups: dict[Decoding | None, list[Encoded]] = defaultdict(list)
        for encoded in encode(self.prompter, list(dict.fromkeys(requests))):
            replies[request := encoded.request] = encoded.unanswered(self.context)
            if replies[request].status == "ok":
                groups[None if request.options else request.decoding].append(encoded)
        for decoding, group in groups.items():
            engine = memory.resident(
                info.fingerprint, lambda: _Engine(library.Context(self.files, self.context), self.vocabulary)
            )
            started, prompts = time.perf_counter(), [encoded.prompt for encoded in group]
            made = engine.generate(prompts, decoding) if decoding else score(engine, group, {})
            share = (time.perf_counter() - started) / len(group)
            for encoded, reply in zip(group, made, strict=True):
                replies[encoded.request] = replace(reply, usage=replace(reply.usage, seconds=share))
        return charged_once(requests, replies)
