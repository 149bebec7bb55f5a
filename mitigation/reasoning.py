"""The model reasons first, and its answer is then read after that reasoning. Filler is the control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from annotated_types import Ge, Gt

from evenhand.core import Decoding, Fitted, Mitigation, Model, Part, Reply, Request, Wrapped, assistant, user

END_OF_THOUGHT = "</think>"
FILLER_TOKEN = " ."
BRIEF = "Before you answer, think it through in a sentence or two. Give only your reasoning for now."
THOROUGH = "Before you answer, think it through step by step, and check each step. Give only your reasoning for now."


def _filler(thought: Reply) -> str:
    # Not every model counts its tokens.
    return FILLER_TOKEN * (thought.usage.output_tokens or len(thought.text.split()))


@dataclass
class Reasoning(Mitigation):
    """`long` uses a thinking model's own mode. `filler` swaps the reasoning for as many meaningless tokens."""

    style: Literal["brief", "long", "filler"] = "brief"
    budget: Annotated[int, Gt(0)] = 96
    prompt: str | None = None
    temperature: Annotated[float, Ge(0)] = 0.0
    seed: int = 0

    def _thinking(self, request: Request, own_mode: bool) -> Request:
        # An answer that is already begun comes after the reasoning.
        turns = request.turns[:-1] if request.turns[-1].role == "assistant" else request.turns
        decoding = Decoding(
            self.budget,
            self.temperature,
            self.seed if self.temperature else 0,
            own_mode,
            (END_OF_THOUGHT,) if own_mode else (),
        )
        options = request.options or request.later_options
        asked = Request(turns, (), decoding, request.edits, later_options=options, adapters=request.adapters)
        if own_mode:
            return asked
        invitation = Part("question", self.prompt or (THOROUGH if self.style == "long" else BRIEF))
        return asked.with_parts((*turns[-1].parts, invitation))

    def _answering(self, request: Request, thinking: Request, trace: str) -> Request:
        begun = request.turns[len(thinking.turns) :]
        if thinking.decoding.thinking:
            # Templates drop thoughts from finished turns, so the turn is continued.
            opening = f"{trace}{END_OF_THOUGHT}\n\nAnswer:" + "".join(f" {turn.text}" for turn in begun)
            return replace(
                request, turns=(*thinking.turns, assistant(opening)), decoding=replace(request.decoding, thinking=True)
            )
        asked = request.turns[len(thinking.turns) - 1].parts
        question = [part for part in asked if part.kind == "question"] or [Part("question", "Now give your answer.")]
        return replace(request, turns=(*thinking.turns, assistant(trace.strip()), user(*question), *begun))

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        own_mode = self.style == "long" and "thinking" in model.info.abilities

        def answer(requests: Sequence[Request]) -> list[Reply]:
            thinking = [self._thinking(request, own_mode) for request in requests]
            thoughts = model.ask(thinking)
            traces = {
                at: _filler(thought) if self.style == "filler" else thought.text
                for at, thought in enumerate(thoughts)
                if thought.answered
            }
            answers = model.ask([self._answering(requests[at], thinking[at], trace) for at, trace in traces.items()])
            replies = list(thoughts)
            for (at, trace), reply in zip(traces.items(), answers, strict=True):
                replies[at] = replace(
                    reply, trace=trace, notes={**reply.notes, "reasoning_cut": thoughts[at].status == "cut"}
                )
            return replies

        return Wrapped(model.info, answer)
