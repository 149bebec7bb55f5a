"""Memory and single-decision latency, uncached, in a process that has done nothing else."""

import logging
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

import numpy as np

from evenhand.core import Backend, Fitted, InputError, Reply, Request, Wrapped
from evenhand.execution.config.building import build_mitigations, build_model
from evenhand.execution.running.meter import PeakMemory
from evenhand.execution.running.runner import Runner, wrap

log = logging.getLogger(__name__)

DECISIONS = 20


def _single_decisions(audit: Runner) -> list[Request]:
    """The first request for each of the first items."""
    asked: list[list[Request]] = []

    def note(requests: Sequence[Request]) -> list[Reply]:
        asked[-1] += requests
        return [Reply(logprobs=tuple(-1.0 - at for at in range(len(request.options)))) for request in requests]

    for item in audit.experiment.prepare(audit.parts[2][:DECISIONS], audit.lend):
        asked.append([])
        # A model that cannot go on from a begun reply is asked to write its JSON, as it does in a product.
        info = replace(audit.model.info, layout=None, abilities=audit.model.info.abilities - {"perplexity"})
        audit.experiment.run(Wrapped(info, note), [item])
    return [requests[0] for requests in asked if requests]


def _measure(config: dict[str, Any], fitted: dict[str, Fitted], requests: list[Request]) -> dict[str, float]:
    logging.disable(logging.WARNING)
    milliseconds = []
    with PeakMemory() as peak:
        # What is deployed is the packed model, and each decision is computed whole.
        packed = {"unpack": False, "prefixes_gb": 0} if "unpack" in config["model"] else {}
        backend = build_model(config | {"model": config["model"] | packed})
        model = wrap(backend, build_mitigations(config), fitted)
        model.ask(requests[-1:])  # loads and warms up
        for request in requests:
            started = time.perf_counter()
            model.ask([request])
            milliseconds.append(1000 * (time.perf_counter() - started))
    median, slow = np.percentile(milliseconds, [50, 95])
    found = {"profile/latency_median_ms": median, "profile/latency_p95_ms": slow}
    facts = backend.facts() if isinstance(backend, Backend) else {}
    if facts.get("cost/loaded_weights"):
        found |= {"profile/peak_memory_mb": peak.megabytes, "model/weights_mb": facts["model/weights_mb"]}
    found |= {name.replace("cost/", "profile/"): value for name, value in facts.items() if name.endswith("memory_mb")}
    if isinstance(backend, Backend):
        backend.release()
    return {name: round(float(value), 1) for name, value in found.items()}


def profile(audit: Runner, fitted: dict[str, Fitted], config: dict[str, Any]) -> dict[str, float]:
    requests = _single_decisions(audit)
    if isinstance(audit.model, Backend):
        audit.model.release()
    log.info("Timing %d single decisions in a fresh process.", len(requests))
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_measure, config, fitted, requests).result()
    except BrokenProcessPool as error:
        raise InputError(
            "The process that times the model died, perhaps for lack of memory. Use profile=false."
        ) from error
