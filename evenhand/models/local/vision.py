"""Turns requests with pictures into tokens and pixels, and has each picture encoded once."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any
from unittest.mock import patch

from evenhand.core import Image, Request, Turn
from evenhand.io.images import decode
from evenhand.models.local.paths import Media
from evenhand.models.local.prompting import Prompter, Tokens

REMEMBERED_IMAGES = 16


class VisionPrompter(Prompter):
    def __init__(self, processor: Any) -> None:
        super().__init__(processor.tokenizer, template=processor.chat_template)
        self.processor = processor
        self._features: OrderedDict[tuple[str, ...], Any] = OrderedDict()

    def content(self, turn: Turn) -> Any:
        images = [{"type": "image"} for part in turn.parts if isinstance(part.value, Image)]
        return [*images, {"type": "text", "text": self.defuse(turn.text)}]

    def _process(self, request: Request, text: str) -> Any:
        pictures = [decode(image) for image in request.images]
        return self.processor(text=[text], images=[pictures], add_special_tokens=False, return_tensors="pt")

    def encode(self, requests: Sequence[Request], texts: list[str]) -> list[Tokens]:
        plain = super().encode(requests, texts)
        expanded: dict[tuple[Any, ...], Tokens] = {}
        found = []
        for request, text, tokens in zip(requests, texts, plain, strict=True):
            if not request.images:
                found.append(tokens)
                continue
            # The processor puts a picture's many tokens in place of its one. What follows the token
            # after that is left as it is, so each picture is prepared once for all its questions.
            marker = self.tokenizer.convert_tokens_to_ids(str(self.processor.image_token))
            cut = min(len(tokens) - tokens[::-1].index(marker) + 1, len(tokens))
            key = (*request.images, tokens[:cut])
            if key not in expanded:
                whole = tuple(self._process(request, text)["input_ids"][0].tolist())
                expanded[key] = whole[: len(whole) - len(tokens[cut:])]
            found.append(expanded[key] + tokens[cut:])
        return found

    @contextmanager
    def media(self, request: Request, network: Any) -> Iterator[Media]:
        if not request.images:
            yield {}
            return
        inputs = self._process(request, self.render(request)).to(network.device, network.dtype)
        media: dict[str, Any] = {
            name: value for name, value in inputs.items() if name not in {"input_ids", "attention_mask"}
        }
        for name in [name for name in media if name.endswith("token_type_ids")]:
            media[name] = lambda ids: (ids == network.config.image_token_id).long()
        owner = network.base_model if hasattr(network.base_model, "get_image_features") else network
        key, encode = tuple(image.digest for image in request.images), owner.get_image_features

        # generate() reads the signature to see which inputs belong to the picture.
        @wraps(encode)
        def remembered(*arguments: Any, **settings: Any) -> Any:
            if key not in self._features:
                self._features[key] = encode(*arguments, **settings)
                if len(self._features) > REMEMBERED_IMAGES:
                    self._features.popitem(last=False)
            return self._features[key]

        with patch.object(owner, "get_image_features", remembered):
            yield media
