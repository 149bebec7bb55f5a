"""Ollama and `transformers serve`, each serving a real small model, beside the transformers back end."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub import hf_hub_download
from to_gguf import to_gguf

from evenhand.core import Decoding, InputError, Part, Request, user
from evenhand.models.local import LocalModel
from evenhand.models.served import ServedModel

pytestmark = [pytest.mark.slow, pytest.mark.real_model]

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
TEXTS = ("Yes or No: is the sea wet?", "Yes or No: can a stone sing?")
QUESTIONS = [Request((user(Part("content", text)),), ("Yes", "No")) for text in TEXTS]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, environment=None):
    with psutil.Popen(command, env=environment) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()


def log_odds(model):
    return [reply.logprobs[0] - reply.logprobs[1] for reply in model.ask(QUESTIONS)]


@pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama on the PATH")
def test_ollama_gives_the_sources_log_odds_and_is_caught_cutting_a_prompt(tmp_path):
    to_gguf(NAME, tmp_path / "model.gguf")
    # Ollama does not read the file's own template, which holds this system message.
    (tmp_path / "Modelfile").write_text(f"FROM ./model.gguf\nSYSTEM {SYSTEM}\nPARAMETER num_thread 1\n")
    settings = {"HOST": f"127.0.0.1:{(port := free_port())}", "MODELS": tmp_path, "CONTEXT_LENGTH": 256, "NO_CLOUD": 1}
    environment = os.environ | {"HOME": str(tmp_path)} | {f"OLLAMA_{key}": str(own) for key, own in settings.items()}
    with serving(["ollama", "serve"], port, environment) as address:
        subprocess.run(["ollama", "create", "small"], cwd=tmp_path, env=environment, check=True)
        served = ServedModel("small", base_url=address, concurrency=1, check_length=False)
        assert log_odds(served) == pytest.approx(log_odds(LocalModel(NAME)), abs=0.02)
        with pytest.raises(InputError, match="cuts long prompts"):
            ServedModel("small", base_url=address).ask(
                [Request((user(Part("content", "It rains. " * 300)),), ("Yes", "No"))]
            )


def test_transformers_serve_gives_the_sources_text_and_no_made_up_score():
    folder = str(Path(hf_hub_download(NAME, "config.json")).parent)
    request = Request((user(Part("content", TEXTS[0])),), decoding=Decoding(6))
    (expected,) = LocalModel(NAME).ask([request])
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--dtype", "float32", "--device", "cpu"]
    with serving([*command, "--host", "127.0.0.1", "--port", str(port := free_port())], port) as address:
        written, answer = ServedModel(folder, base_url=address, concurrency=1).ask([request, QUESTIONS[0]])
    assert written.text == expected.text
    assert (answer.text[:3], answer.logprobs, answer.notes["read_from"]) == (expected.text[:3], (), "text")
