"""Turns requests with pictures into tokens and pixels, and has each picture encoded once."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch

from evenhand.core import Image, Request, Turn
from evenhand.io.images import decode
from evenhand.models.local.cpu import cpu_kernels
from evenhand.models.prompts import Prompter, Tokens
from evenhand.models.token_paths import Media

KEPT_IN_A_FIT = 256


class VisionPrompter(Prompter):
    def __init__(self, processor: Any, template: str | None = None) -> None:
        super().__init__(processor.tokenizer, template=template or processor.chat_template, in_parts=True)
        self.processor = processor

    def content(self, turn: Turn) -> Any:
        images = [{"type": "image"} for part in turn.parts if isinstance(part.value, Image)]
        return [*images, *super().content(turn)]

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

    def media(self, request: Request, network: Any, encoded: dict[Any, Any], most: int) -> Media:
        """`encoded` keeps the features of the last `most` pictures. A fit meets its own again and again."""
        if not request.images:
            return {}
        inputs = self._process(request, self.render(request)).to(network.device, network.dtype)
        media: dict[str, Any] = {
            name: value for name, value in inputs.items() if name not in {"input_ids", "attention_mask"}
        }
        for name in [name for name in media if name.endswith("token_type_ids")]:
            media[name] = lambda ids: (ids == network.config.image_token_id).long()
        owner = network.base_model if hasattr(network.base_model, "get_image_features") else network
        # A network that takes no ready features encodes the picture in each pass.
        if "mm_encoder_outputs" not in signature(owner.forward).parameters:
            return media
        key = tuple(image.digest for image in request.images)
        if key not in encoded:
            own = {name: media[name] for name in signature(owner.get_image_features).parameters if name in media}
            with torch.inference_mode(), cpu_kernels(network):
                encoded[key] = owner.get_image_features(**own, return_dict=True)
            # The language model reads only the pooled features, which are far smaller.
            encoded[key].last_hidden_state = torch.empty(0)
            while len(encoded) > max(most, KEPT_IN_A_FIT if request.objective else 1):
                del encoded[next(iter(encoded))]
        rest = {name: value for name, value in media.items() if not name.startswith("pixel_")}
        return rest | {"mm_encoder_outputs": {"image": encoded[key]}}
