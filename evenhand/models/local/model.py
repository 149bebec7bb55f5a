"""The transformers back end."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import transformers
from annotated_types import Ge, Gt

from evenhand.core import Decoding, InputError, ModelInfo, Part, Reply, Request, digest, user
from evenhand.models import memory
from evenhand.models.cache import charged_once
from evenhand.models.local import checkpoint, cpu, loading
from evenhand.models.local.engine import Engine
from evenhand.models.local.gradients import score_with_gradient
from evenhand.models.local.hooks import layer_count
from evenhand.models.local.layout import NetworkLayout
from evenhand.models.local.prefix_cache import Prefixes
from evenhand.models.local.prompt_template import PromptTemplate
from evenhand.models.local.template_check import none_answers, refuse_faulty_template
from evenhand.models.prompts import Prompter
from evenhand.models.scoring import Encoded, encode, score
from evenhand.models.token_paths import Media, TokenPath

# Raise it when the same request would get another reply, so that stored replies are not reused.
BEHAVIOUR = 1
TRIAL_TEXTS = ("The car is near. It rains.", "The car is near. The pedestrian waits.", "The road is clear.")


@dataclass
class LocalModel:
    """A Hugging Face model, by name or folder. Its weights load when it is first asked."""

    name: str
    label: str | None = None
    revision: str | None = None
    adapter: str | None = None
    quantization: Literal["none", "int8", "nf4", "fp4"] = "none"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    fast_path: bool = True
    batch_size: Annotated[int, Gt(0)] = 32
    trust_remote_code: bool = False
    processor: dict[str, Any] = field(default_factory=dict)
    chat_template: str | None = None
    unpack: bool = True
    prefixes_gb: Annotated[float, Ge(0)] | None = None

    def __post_init__(self) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = loading.choose_device(self.device)
        self._dtype = loading.choose_dtype(self.dtype, self._device)
        self._source = checkpoint.locate(self.name, self.revision, "config.json", "model.name")
        self._adapter = None
        if self.adapter:
            self._adapter = checkpoint.locate(self.adapter, None, "adapter_config.json", "model.adapter")
        self._config = checkpoint.read_config(self._source, self.trust_remote_code)
        saved = checkpoint.saved_quantization(self._config)
        if saved and self.quantization not in {"none", saved}:
            raise InputError(
                f"{self.name} is already quantized ({saved}), so it cannot become {self.quantization}. "
                "Use quantization=none to audit it as it is."
            )
        self._quantization = saved or self.quantization
        self._facts: dict[str, str | float] = {
            "device": self._device,
            "dtype": self._dtype,
            "chat_template": self._template.origin,
        }
        self._facts |= {"adapter": self.adapter} if self.adapter else {}
        self._template_tried = False

    @cached_property
    def _template(self) -> PromptTemplate:
        return PromptTemplate.of(self._source, self._adapter, self.chat_template)

    @cached_property
    def prompter(self) -> Prompter:
        return self._template.prompter(self._config, self.trust_remote_code, self.processor)

    @cached_property
    def info(self) -> ModelInfo:
        sources = [source for source in (self._source, self._adapter) if source]
        revision = "+".join(source.revision for source in sources)
        packages = [version(package) for package in ("torch", "transformers", "bitsandbytes", "peft")]
        settings = (self._quantization, self._dtype, self._device.split(":")[0], self.fast_path, self.processor)
        # Replies that the first release stored for an adapter on 4-bit weights may lack the adapter.
        mended = ["adapter applied"] if self._adapter and self._quantization != "none" else []
        mended += [self.prompter.template] if self._template.is_own or "<|channel|>" in self.prompter.template else []
        return ModelInfo(
            name=self.name,
            label=self.label or "+".join(Path(source.name).absolute().name for source in sources).lower(),
            revision=revision,
            fingerprint=digest(BEHAVIOUR, revision, settings, packages, *mended),
            quantization=self._quantization,
            abilities=self._abilities(),
            layers=layer_count(self._config),
            layout=NetworkLayout(self.engine, self.prompter),
        )

    def _abilities(self) -> frozenset[str]:
        some = {"thinking": self.prompter.can_think, "images": hasattr(self.prompter, "processor")}
        return frozenset({"perplexity", "edits", *(name for name, has in some.items() if has)})

    def _load_network(self) -> Any:
        network = loading.load_network(
            self._source, self._config, self._quantization, self._dtype, self._device, self.trust_remote_code
        )
        if self.unpack:
            cpu.unpack_once(network, loading.free_bytes("cpu"))
        return loading.add_adapter(network, self._adapter) if self._adapter else network

    def _load(self) -> Engine:
        trials = self._encode([Request((user(Part("content", text)),), decoding=Decoding(1)) for text in TRIAL_TEXTS])
        engine = Engine(self._load_network(), [TokenPath(t.prompt) for t in trials], self.fast_path, self.batch_size)
        if self.prefixes_gb is None:
            engine.prefixes = Prefixes(loading.free_bytes(str(engine.network.device)) // 8)
        else:
            engine.prefixes = Prefixes(int(self.prefixes_gb * 2**30), in_file=True)
        return engine

    @property
    def _memory_key(self) -> str:
        return digest(self.info.fingerprint, self._device, self.batch_size, self.unpack, self.prefixes_gb)

    @property
    def _engine(self) -> Engine:
        return memory.resident(self._memory_key, self._load)

    def engine(self) -> Engine:
        engine = self._engine
        if "path" not in self._facts:
            self._facts["path"] = f"plain: {engine.plain_because}" if engine.plain_because else "fast"
            self._facts["cost/loaded_weights"] = 1.0
            self._facts["model/weights_mb"] = loading.weights_bytes(engine.network) / 2**20
            if share := loading.quantized_share(engine.network):
                self._facts["model/quantized_share"] = share
                self._facts["cost/unpacked_mb"] = cpu.bytes_for_speed(engine.network) / 2**20
        return engine

    def make_room(self) -> None:
        memory.evict(keep=self._memory_key)
        for index in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
            torch.cuda.reset_peak_memory_stats(index)

    def release(self) -> None:
        memory.evict()

    def facts(self) -> dict[str, str | float]:
        if not torch.cuda.is_initialized():
            return self._facts
        peak = sum(torch.cuda.max_memory_allocated(index) for index in range(torch.cuda.device_count()))
        return self._facts | {"gpu": torch.cuda.get_device_name(), "cost/peak_gpu_memory_mb": peak / 2**20}

    def _encode(self, requests: Sequence[Request]) -> list[Encoded]:
        return encode(self.prompter, requests)

    def _empty_reply(self, encoded: Encoded) -> Reply:
        return encoded.unanswered(self._context, self._config.is_encoder_decoder)

    @cached_property
    def _context(self) -> int | None:
        return checkpoint.context_length(self._config)

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._empty_reply(encoded) for encoded in self._encode(requests)]

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies: dict[Request, Reply] = {}
        groups: dict[Any, list[Encoded]] = defaultdict(list)
        for encoded in self._encode(list(dict.fromkeys(requests))):
            request = encoded.request
            replies[request] = self._empty_reply(encoded)
            if replies[request].status == "ok":
                writing = request.options == () and (request.decoding, request.edits)
                objective = request.objective and request.objective[0]
                groups[*request.images, writing, request.adapters, objective].append(encoded)
        for group in groups.values():
            engine = self.engine()
            started = time.perf_counter()
            first = group[0].request
            media = engine.within_memory(partial(self.prompter.media, first, engine.network)) if first.images else {}
            if first.objective:
                made = score_with_gradient(engine, group, media)
            else:
                with engine.under(first.adapters, leads_on=bool(first.later_options)):
                    made = score(engine, group, media) if first.options else self._generate(engine, group, media)
            self._try_template(engine, group[0], made)
            share = (time.perf_counter() - started) / len(group)
            for encoded, reply in zip(group, made, strict=True):
                replies[encoded.request] = replace(reply, usage=replace(reply.usage, seconds=share))
        return charged_once(requests, replies)

    def _try_template(self, engine: Engine, encoded: Encoded, made: list[Reply]) -> None:
        """On the first prompts whose answer is read straight after the template."""
        asked = encoded.request
        plain = not (asked.images or asked.edits or asked.adapters or asked.turns[-1].role == "assistant")
        if asked.options and plain and not self._template_tried:
            if none_answers(made):
                refuse_faulty_template(self.name, engine, self.prompter, encoded)
            self._template_tried = True

    def _generate(self, engine: Engine, group: list[Encoded], media: Media) -> list[Reply]:
        first, prompts = group[0].request, [encoded.prompt for encoded in group]
        return engine.generate(self.prompter.tokenizer, prompts, first.decoding, first.edits, media)
