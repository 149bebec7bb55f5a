"""Turns requests into tokens."""

import json
import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any

from jinja2 import TemplateError

from evenhand.core import InputError, Request, Turn, first_line
from evenhand.models.token_paths import Media

# Some templates print today's date, which would change results from day to day.
PINNED_DATE = date(2025, 1, 1)
CONTEXT_CHARACTERS = 24
LONGEST_SHORT_OPTION = 40
FIX = "Move the domain's `system` text to `instruction`, or choose another model."

Tokens = tuple[int, ...]


def _with_pinned_date(template: str | dict[str, str]) -> str:
    text = template if isinstance(template, str) else template["default"]
    return re.sub(r"strftime_now\(\s*(['\"])(.*?)\1\s*\)", lambda call: repr(PINNED_DATE.strftime(call[2])), text)


class Prompter:
    """With `in_parts`, the template takes a message as a list of parts, as those of vision models do."""

    def __init__(
        self, tokenizer: Any, encoder_decoder: bool = False, template: str | None = None, in_parts: bool = False
    ) -> None:
        self.tokenizer, self.in_parts = tokenizer, in_parts
        self.encoder_decoder = encoder_decoder
        self.template = _with_pinned_date(template or tokenizer.chat_template or "")
        added = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        controls = sorted(added | set(tokenizer.all_special_tokens), key=len, reverse=True)
        self._controls = re.compile("|".join(map(re.escape, controls)) or "$^")
        self._spell = cache(self._spell_after)

    @property
    def can_think(self) -> bool:
        return bool(re.search(r"thinking|<think>", self.template))

    @property
    def takes_tools(self) -> bool:
        return bool(re.search(r"\btools\b", self.template))

    def defuse(self, text: str) -> str:
        """Break up control tokens in users' and models' text with a zero-width space."""
        return self._controls.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def content(self, turn: Turn) -> Any:
        return [{"type": "text", "text": self.defuse(turn.text)}] if self.in_parts else self.defuse(turn.text)

    def _shows(self, turn: Turn, rendered: str) -> bool:
        return max(self.defuse(turn.text).split(), key=len, default="") in rendered

    def render(self, request: Request) -> str:
        turns, begun = request.turns, ""
        if turns[-1].role == "assistant":
            turns, begun = turns[:-1], self.defuse(turns[-1].text)
        if not self.template:
            lines = [self.defuse(turn.text) + ("\nAnswer: " if turn.role == "user" else "\n\n") for turn in turns]
            return ("".join(lines) + begun).rstrip(" ")
        thinking = request.decoding.thinking
        try:
            text = self.tokenizer.apply_chat_template(
                [{"role": turn.role, "content": self.content(turn)} for turn in turns],
                chat_template=self.template,
                tools=[json.loads(self.defuse(own)) for own in request.tools] or None,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=thinking,
                thinking=thinking,
                date_string=PINNED_DATE.strftime("%d %b %Y"),
            )
        except TemplateError as error:
            raise InputError(f"The model's chat template refuses these turns ({first_line(error)}). {FIX}") from error
        if turns[0].role == "system" and not self._shows(turns[0], text):
            raise InputError(f"The model's chat template leaves out the system message. {FIX}")
        if not self._shows(turns[-1], text):
            raise InputError(
                "The model's chat template leaves out the question. Give another with model.chat_template."
            )
        if any(json.loads(own)["function"]["name"] not in text for own in request.tools):
            raise InputError("The model's chat template leaves out the tools. Give another with model.chat_template.")
        if not thinking and text.rstrip().endswith("<think>"):
            text += "\n</think>\n\n"
        # The harmony format of gpt-oss names a channel first.
        if text.endswith("<|start|>assistant") and "<|channel|>" in self.template and not thinking:
            text += "<|channel|>final<|message|>"
        return text + begun

    def encode(self, requests: Sequence[Request], texts: list[str]) -> list[Tokens]:
        # A template writes its own BOS.
        encoded = self.tokenizer(texts, add_special_tokens=not self.template, verbose=False)
        return [tuple(ids) for ids in encoded["input_ids"]]

    def media(self, request: Request, network: Any, encoded: dict[Any, Any], most: int) -> Media:
        """The image inputs of all prompts that show this request's images."""
        return {}

    def spellings(self, prompt: str, option: str) -> tuple[Tokens, ...]:
        """The ways to write an option after a prompt: with and without a leading space, if it is short."""
        tail = "" if self.encoder_decoder else prompt[-CONTEXT_CHARACTERS:]
        if len(option) > LONGEST_SHORT_OPTION:
            return self._spell_after(tail, (option,))
        return self._spell(tail, (option, " " + option))

    def _spell_after(self, tail: str, forms: tuple[str, ...]) -> tuple[Tokens, ...]:
        before = self._plain(tail)
        found = []
        for form in map(self.defuse, forms):
            joined = self._plain(tail + form)
            clean_break = len(joined) > len(before) and joined[: len(before)] == before
            found.append(joined[len(before) :] if clean_break else self._plain(form))
        # The unknown token would lend its probability to every option.
        known = [tokens for tokens in found if self.tokenizer.unk_token_id not in tokens]
        return tuple(dict.fromkeys(known or found))

    def _plain(self, text: str) -> Tokens:
        return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
