"""A transformers model that the user has already loaded."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from evenhand.core import ModelInfo, Reply, Request
from evenhand.models.local import adapters, checkpoint
from evenhand.models.local.engine import Engine
from evenhand.models.local.hooks import layer_count
from evenhand.models.local.layout import NetworkLayout
from evenhand.models.local.model import LocalModel
from evenhand.models.prompts import Prompter


class LoadedModel(LocalModel):
    """Its weights may change at any time, so nothing that it computes is kept. It is left as it was found."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network = adapters.unwrapped(network, network.config.name_or_path or "this model")
        self._tokenizer, self._config = tokenizer, network.config
        self.name = network.config.name_or_path or type(self._network).__name__
        self._facts = {"device": str(network.device)}
        self._template_tried = False

    @cached_property
    def prompter(self) -> Prompter:
        if hasattr(self._tokenizer, "image_processor"):
            from evenhand.models.local.vision_prompts import VisionPrompter

            return VisionPrompter(self._tokenizer)
        return Prompter(self._tokenizer, self._config.is_encoder_decoder)

    @cached_property
    def info(self) -> ModelInfo:
        quantization = checkpoint.saved_quantization(self._config) or "none"
        label = self.name.rpartition("/")[2].lower()
        layers, layout = layer_count(self._config), NetworkLayout(self.engine, self._load_network, self.prompter)
        return ModelInfo(self.name, label, "", "", quantization, self._abilities(), layers, layout)

    def _load_network(self) -> Any:
        return self._network

    @cached_property
    def _engine(self) -> Engine:
        return self._load()

    @property
    def full_precision(self) -> None:
        """Only the user has it."""

    def make_room(self) -> None:
        """The user decides what stays in memory."""

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        modes = {module: module.training for module in self._network.modules()}
        self._network.eval()
        try:
            return super().ask(requests)
        finally:
            if "_engine" in vars(self):
                self._engine.prefixes.close()
            for module, training in modes.items():
                module.training = training
