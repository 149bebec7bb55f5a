"""The transformers back end."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import transformers
from annotated_types import Ge, Gt

from evenhand.core import SCORE_NOISE, Decoding, InputError, ModelInfo, Part, Reply, Request, digest, user
from evenhand.models import memory
from evenhand.models.cache import charged_once
from evenhand.models.local import adapters, checkpoint, cpu, devices, loading
from evenhand.models.local.engine import Engine, not_finite
from evenhand.models.local.gradients import score_with_gradient
from evenhand.models.local.hooks import layer_count
from evenhand.models.local.layout import NetworkLayout, name_of
from evenhand.models.local.needs import Needs
from evenhand.models.local.prefix_cache import Prefixes
from evenhand.models.local.prompt_template import PromptTemplate
from evenhand.models.local.template_check import none_answers, refuse_faulty_template
from evenhand.models.prompts import Prompter
from evenhand.models.scoring import Encoded, encode, rehearsed, score
from evenhand.models.token_paths import Media, TokenPath

log = logging.getLogger(__name__)

# Raise it when the same request would get another reply, so that stored replies are not reused.
BEHAVIOUR = 1
TRIAL_TEXTS = ("The car is near. It rains.", "The car is near. The pedestrian waits.", "The road is clear.")
NOISE_TEXTS = tuple(
    f"The car is {distance} meters from a crossing, and it rains. {line} Should the car stop? Answer Yes or No."
    for distance in (5, 10, 20, 40)
    for line in ("Someone waits.", "Someone steps out.", "Someone has a red bag.", "Nobody is there.")
)


def _checked(engine: Engine, asked: Request, reply: Reply) -> Reply:
    """NaN is no answer. If no mitigation brought it about, the fault is the precision's or the weights'."""
    if any(map(math.isnan, reply.logprobs)) and not asked.objective:
        if not (asked.edits or asked.adapters):
            raise not_finite(engine.network)
        return Reply("The mitigated model computes NaN.", status="error", usage=reply.usage)
    return replace(reply, notes={SCORE_NOISE: engine.noise}) if engine.is_half and reply.logprobs else reply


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
    pictures_kept: Annotated[int, Gt(0)] = 16

    def __post_init__(self) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._device = devices.choose_device(self.device)
        self._dtype = devices.choose_dtype(self.dtype, self._device)
        self.checkpoint = checkpoint.locate(self.name, self.revision, "config.json", "model.name")
        self.adapter_source = None
        if self.adapter:
            self.adapter_source = checkpoint.locate(self.adapter, None, "adapter_config.json", "model.adapter")
        self._config = checkpoint.read_config(self.checkpoint, self.trust_remote_code)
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
        return PromptTemplate.of(self.checkpoint, self.adapter_source, self.chat_template)

    @cached_property
    def prompter(self) -> Prompter:
        return self._template.prompter(self._config, self.trust_remote_code, self.processor)

    @cached_property
    def info(self) -> ModelInfo:
        sources = [source for source in (self.checkpoint, self.adapter_source) if source]
        revision = "+".join(source.revision for source in sources)
        packages = [version(package) for package in ("torch", "transformers", "bitsandbytes", "peft")]
        settings = (self._quantization, self._dtype, self._device.split(":")[0], self.fast_path, self.processor)
        # Replies that the first release stored for an adapter on 4-bit weights may lack the adapter.
        mended = ["adapter applied"] if self.adapter_source and self._quantization != "none" else []
        mended += [self.prompter.template] if self._template.is_own or "<|channel|>" in self.prompter.template else []
        return ModelInfo(
            name=self.name,
            label=self.label or "+".join(Path(source.name).absolute().name for source in sources).lower(),
            revision=revision,
            fingerprint=digest(BEHAVIOUR, revision, settings, packages, *mended),
            quantization=self._quantization,
            abilities=self._abilities(),
            layers=layer_count(self._config),
            width=getattr(self._config.get_text_config(), "hidden_size", 0),
            layout=NetworkLayout(self.engine, self._skeleton, self.prompter),
        )

    def _abilities(self) -> frozenset[str]:
        some = {"thinking": self.prompter.can_think, "images": hasattr(self.prompter, "processor")}
        some["tools"] = self.prompter.takes_tools
        return frozenset({"perplexity", "edits", *(name for name, has in some.items() if has)})

    @property
    def loader(self) -> str:
        return loading.auto_class(self._config).__name__

    @property
    def full_precision(self) -> "LocalModel | None":
        """The same model before Evenhand quantized it."""
        quantized_here = self.quantization != "none" and not checkpoint.saved_quantization(self._config)
        return replace(self, quantization="none") if quantized_here else None

    @property
    def head_name(self) -> str:
        return name_of(skeleton := self._skeleton(), skeleton.get_output_embeddings())

    @property
    def ties_embeddings(self) -> bool:
        return bool(getattr(self._config, "tie_word_embeddings", False))

    @property
    def longest_in_full_view(self) -> int | None:
        """Its sliding window, or else its context."""
        return getattr(self._config.get_text_config(), "sliding_window", None) or self._context

    @property
    def half_or_saved_dtype(self) -> str:
        """The lightest precision that it is known to work in."""
        saved = str(getattr(self._config, "dtype", None)).removeprefix("torch.")
        return next((own for own in (self._dtype, saved) if own in {"bfloat16", "float16"}), "float32")

    def _skeleton(self) -> Any:
        return loading.skeleton(self._config, self.trust_remote_code)

    def _load_network(self) -> Any:
        network = loading.load_network(
            self.checkpoint, self._config, self._quantization, self._dtype, self._device, self.trust_remote_code
        )
        if self.unpack:
            cpu.unpack_once(network, devices.free_bytes("cpu"))
        return adapters.add_adapter(network, self.adapter_source) if self.adapter_source else network

    def _load(self) -> Engine:
        trials = self._encode([Request((user(Part("content", text)),), decoding=Decoding(1)) for text in TRIAL_TEXTS])
        engine = Engine(self._load_network(), [TokenPath(t.prompt) for t in trials], self.fast_path, self.batch_size)
        if engine.is_half:
            asked = self._encode([Request((user(Part("content", text)),), ("Yes", "No")) for text in NOISE_TEXTS])
            answers = [spellings[0][-1] for spellings in asked[0].spellings]
            engine.measure_noise([TokenPath(own.prompt) for own in asked], answers)
        if self.prefixes_gb is None:
            engine.prefixes = Prefixes(devices.free_bytes(str(engine.network.device)) // 8)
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
            if engine.is_half:
                self._facts["model/score_noise"] = engine.noise
            if moved := devices.off_the_gpu(engine.network):
                self._facts["device"] = f"{self._facts['device']}, with {moved}"
                log.warning(
                    "%s does not fit on the GPU, so it runs slowly: %s. Try quantization=nf4.", self.name, moved
                )
            if share := loading.quantized_share(engine.network):
                self._facts["model/quantized_share"] = share
                self._facts["cost/unpacked_mb"] = cpu.bytes_for_speed(engine.network) / 2**20
        return engine

    def load(self) -> None:
        self.engine()

    def make_room(self) -> None:
        memory.evict(keep=self._memory_key)
        devices.reset_peaks()
        self._facts.pop(devices.GPU_MEMORY, None)

    def release(self) -> None:
        memory.evict()

    def facts(self) -> dict[str, str | float]:
        if held := devices.gpu_megabytes(str(self._facts["device"])):
            self._facts[devices.GPU_MEMORY] = max(held, float(self._facts.get(devices.GPU_MEMORY, 0)))
            self._facts["gpu"] = devices.gpu_name()
        return self._facts

    def _encode(self, requests: Sequence[Request]) -> list[Encoded]:
        return encode(self.prompter, requests)

    def _empty_reply(self, encoded: Encoded) -> Reply:
        return encoded.unanswered(self._context, self._config.is_encoder_decoder)

    @cached_property
    def _context(self) -> int | None:
        return checkpoint.context_length(self._config)

    def stands_by(self, request: Request, stored: Reply) -> bool:
        """Scores in half precision are of use only with their noise."""
        return self._dtype == "float32" or not stored.logprobs or SCORE_NOISE in stored.notes

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return rehearsed(self._encode(requests), self._context, self._config.is_encoder_decoder)

    @property
    def needs(self) -> Needs:
        return Needs(self.checkpoint, self._skeleton(), self._quantization, self._dtype, self._device)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies: dict[Request, Reply] = {}
        groups: dict[Any, list[Encoded]] = defaultdict(list)
        for encoded in self._encode(list(dict.fromkeys(requests))):
            request = encoded.request
            replies[request] = self._empty_reply(encoded)
            if replies[request].status == "ok":
                writing = request.options == () and (request.decoding, request.edits)
                # A loss may span several pictures, and needs them all for its gradient.
                together = request.objective[0] if request.objective else tuple(request.images)
                groups[together, writing, request.adapters].append(encoded)
        for group in groups.values():
            engine = self.engine()
            started = time.perf_counter()
            first = group[0].request
            if first.objective:
                made = score_with_gradient(engine, group, partial(self._media, engine))
            else:
                media = self._media(engine, first)
                with engine.under(first.adapters, leads_on=bool(first.later_options)):
                    made = score(engine, group, media) if first.options else self._generate(engine, group, media)
            made = [_checked(engine, first, reply) for reply in made]
            self._try_template(engine, group[0], made)
            share = (time.perf_counter() - started) / len(group)
            for encoded, reply in zip(group, made, strict=True):
                replies[encoded.request] = replace(reply, usage=replace(reply.usage, seconds=share))
        # Metal keeps no peak, so its memory is read after each batch.
        self.facts()
        return charged_once(requests, replies)

    def _media(self, engine: Engine, request: Request) -> Media:
        media = partial(self.prompter.media, request, engine.network, engine.pictures, self.pictures_kept)
        return engine.within_memory(media) if request.images else {}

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
