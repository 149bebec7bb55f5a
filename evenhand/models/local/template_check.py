"""Finds a chat template after which the next token is no answer."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.core import InputError, Reply
from evenhand.models.local.engine import Engine
from evenhand.models.prompts import Prompter
from evenhand.models.scoring import Encoded
from evenhand.models.token_paths import TokenPath

MOST = 0.5


def none_answers(replies: Sequence[Reply]) -> bool:
    return all(sum(map(math.exp, reply.logprobs)) < MOST for reply in replies)


def _fault(engine: Engine, prompter: Prompter, encoded: Encoded) -> str | None:
    tokenizer = prompter.tokenizer
    if prompter.render(encoded.request).endswith(" "):
        return "it ends in a space"
    if encoded.prompt[-1] == tokenizer.eos_token_id:
        return f"it ends in {tokenizer.eos_token}, which closes the text"
    width = engine.network.get_output_embeddings().out_features
    special = {at for at, token in tokenizer.added_tokens_decoder.items() if token.special and at < width}
    # A model that ends its turn has replied with nothing. That is its own failing, which the verdict counts.
    marks = sorted(special - {tokenizer.eos_token_id})
    path = TokenPath(encoded.prompt)
    chances = np.exp(engine.read([path], marks, {}).logprobs[path][0])
    if marks and chances.max() > MOST:
        return f"the model goes on with {tokenizer.convert_ids_to_tokens(marks[chances.argmax()])}"
    return None


def refuse_faulty_template(name: str, engine: Engine, prompter: Prompter, encoded: Encoded) -> None:
    """For a prompt that got no answer. A model that merely prefers other words is left to the verdict."""
    if prompter.template and not prompter.encoder_decoder and (fault := _fault(engine, prompter, encoded)):
        raise InputError(
            f"No answer follows the chat template of {name}: {fault}. "
            "Give model.chat_template=FILE, with a Jinja template that ends where the answer begins."
        )
