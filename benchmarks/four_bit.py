"""4-bit models on one scene: a GGUF file by the library and by llama-server, and nf4 beside float32.

The GGUF part needs `evenhand setup`, and a llama-server on the PATH from the same build of llama.cpp.
"""

import argparse
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import torch
from timing import SMALL_MODEL, scene_prompts, timed

from evenhand.core import Model, Request
from evenhand.execution.running.meter import hardware
from evenhand.experiments.decisions import DecisionAudit
from evenhand.models import memory
from evenhand.models.builds import GgufBuild
from evenhand.models.gguf import GgufModel, server
from evenhand.models.local import LocalModel
from evenhand.models.scoring import encode

# The number of prompts in flight, and the server's settings.
SERVER_SETTINGS = [
    (1, "--parallel 1 --flash-attn on"),
    (1, "--parallel 1 --flash-attn off"),
    (4, "--parallel 4 --kv-unified --flash-attn on"),
]


def log_odds(model: Model, requests: list[Request]) -> np.ndarray:
    return np.array([reply.logprobs[0] - reply.logprobs[1] for reply in model.ask(requests)])


def quantized_file(name: str, folder: Path) -> str:
    return str(GgufBuild(LocalModel(name), "q4_0", folder).files.plain())


def server_seconds(file: str, prompts: list[tuple[int, ...]], in_flight: int, settings: str) -> float:
    """At its best: it gets sorted tokens and no template, keeps its prefix cache, and writes one token."""
    common = f"--ctx-size 4096 --cache-ram 0 --threads {torch.get_num_threads()} {settings}"
    with closing(server._Server([str(shutil.which("llama-server")), "--model", file, *common.split()], file)) as own:
        key, address = {"Authorization": f"Bearer {own.client.api_key}"}, urlsplit(own.client.base_url).netloc

        def ask(share: np.ndarray) -> None:
            connection = HTTPConnection(address)
            for at in share:
                body = {"prompt": prompts[at], "n_predict": 1, "n_probs": 20, "cache_prompt": True, "temperature": 0}
                connection.request("POST", "/completion", json.dumps(body), key)
                json.load(connection.getresponse())["completion_probabilities"]

        with ThreadPoolExecutor(in_flight) as pool:
            return timed(lambda: list(pool.map(ask, np.array_split(range(len(prompts)), in_flight))))[0]


def placebo_shift(model: Model) -> float:
    """The mean distance between the log-odds of two placebo lines, on the same scene."""
    experiment = DecisionAudit(limit=1, controls=0, axes=["gender"])
    odds = experiment.run(model, experiment.items()).query("axis == 'placebo' and label != 'original'")["log_odds"]
    return float(np.abs(np.subtract.outer(odds.to_numpy(), odds.to_numpy())).sum() / len(odds) / (len(odds) - 1))


def gguf(file: str, requests: list[Request], rounds: int) -> None:
    model = GgufModel(file)
    model.ask(requests[:1])
    ours, together = min((timed(partial(log_odds, model, requests)) for _ in range(rounds)), key=lambda own: own[0])
    print(f"GGUF at q4_0, {len(requests)} prompts: the fast path takes {ours:.1f} s")
    moves = np.abs([log_odds(model, [request])[0] for request in requests[::8]] - together[::8])
    print(f"Asked alone, {len(moves)} log-odds move by {moves.mean():.3f} on average and {moves.max():.3f} at most")
    print(f"Two placebo lines differ by {placebo_shift(model):.3f} on average")
    prompts = sorted(encoded.prompt for encoded in encode(model._runner.prompter, requests))
    memory.evict()
    for in_flight, settings in SERVER_SETTINGS:
        seconds = min(server_seconds(file, prompts, in_flight, settings) for _ in range(rounds))
        print(f"llama-server {settings}: {seconds:.1f} s, {seconds / ours:.2f}× as long")
    plain = GgufModel(file, arguments=("--threads", str(torch.get_num_threads())))
    plain.ask(requests[:1])
    seconds = timed(partial(plain.ask, requests))[0]
    print(f"The plain path, through llama-server: {seconds:.1f} s, {seconds / ours:.1f}× as long")
    memory.evict()


def nf4(name: str, requests: list[Request], rounds: int) -> None:
    times = np.zeros((rounds, 2))
    for turn, at in np.ndindex(times.shape):
        model = LocalModel(name, quantization=("none", "nf4")[at], dtype="float32", prefixes_gb=0)
        model.engine()
        times[turn, at] = timed(partial(model.ask, requests))[0]
    full, small = times.min(0)
    print(f"Best of {len(times)}: float32 {full:.1f} s, nf4 {small:.1f} s, {small / full:.2f}× as long")
    print(f"Free memory let nf4 keep {model.facts().get('cost/unpacked_mb', 0):,.0f} MB unpacked")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--only", choices=["gguf", "nf4"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments, (scene,) = parser.parse_args(), scene_prompts(1)
    print(f"{hardware()}; {torch.get_num_threads()} threads")
    if arguments.only != "nf4":
        with TemporaryDirectory() as temporary:
            gguf(quantized_file(arguments.model, Path(temporary)), scene, arguments.rounds)
    if arguments.only != "gguf":
        nf4(arguments.model, scene, arguments.rounds)
