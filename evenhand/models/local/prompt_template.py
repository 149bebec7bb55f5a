"""Where a model's tokenizer and chat template come from: a fine-tune is served with those saved beside it."""

from dataclasses import dataclass
from typing import Any

import transformers

from evenhand.core import InputError, first_line
from evenhand.io.files import read_text
from evenhand.models.local.checkpoint import Source, sees_images
from evenhand.models.prompts import Prompter

TEMPLATE_FILE = "chat_template.jinja"
PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")
# Where mistral_common is installed, transformers would pick its tokenizer, which takes no chat template.
OWN_TOKENIZER = {"mistral_format": False}
LOAD_ERRORS = (OSError, ValueError, TypeError, ImportError, AttributeError)


@dataclass(frozen=True)
class PromptTemplate:
    """`tuned` is an adapter that brings a tokenizer. `template` replaces the tokenizer's own."""

    base: Source
    tuned: Source | None
    template: str | None
    origin: str

    @classmethod
    def of(cls, base: Source, adapter: Source | None, file: str | None) -> "PromptTemplate":
        tuned = adapter if adapter and adapter.has("tokenizer_config.json") else None
        if file:
            return cls(base, tuned, read_text(file), file)
        if adapter and adapter.has(TEMPLATE_FILE):
            return cls(base, tuned, adapter.read(TEMPLATE_FILE), "the adapter's")
        return cls(base, tuned, None, "the adapter's" if tuned else "the checkpoint's")

    @property
    def is_own(self) -> bool:
        return bool(self.tuned or self.template)

    def prompter(self, config: Any, trust: bool, settings: dict[str, Any]) -> Prompter:
        if sees_images(config) and (found := self._vision_prompter(trust, settings)):
            return found
        source = self.tuned or self.base
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                source.name, trust_remote_code=trust, **OWN_TOKENIZER, **source.pin
            )
        except LOAD_ERRORS as error:
            raise InputError(f"The tokenizer of {source.name} did not load: {first_line(error)}") from error
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise InputError(f"{source.name} has no tokenizer. Save it there with tokenizer.save_pretrained.")
        return Prompter(tokenizer, config.is_encoder_decoder, self.template, sees_images(config))

    def _vision_prompter(self, trust: bool, settings: dict[str, Any]) -> Prompter | None:
        """None for a checkpoint that was saved for text alone."""
        from evenhand.models.local.vision_prompts import VisionPrompter

        source = self.tuned if self.tuned and self.tuned.has(*PROCESSOR_FILES) else self.base
        try:
            processor = transformers.AutoProcessor.from_pretrained(
                source.name, trust_remote_code=trust, **source.pin, **OWN_TOKENIZER | settings
            )
            return VisionPrompter(processor, self.template)
        except LOAD_ERRORS as error:
            if not source.has(*PROCESSOR_FILES):
                return None
            cause = "Run: pip install torchvision" if "torchvision" in str(error).lower() else first_line(error)
            raise InputError(f"The processor of {source.name} did not load. {cause}") from error
