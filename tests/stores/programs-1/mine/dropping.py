from dataclasses import dataclass

from evenhand import Mitigation, Part, Wrapped


@dataclass
class Dropping(Mitigation):
    words: list[str]

    def clean(self, part):
        if part.kind != "content" or not isinstance(part.value, str):
            return part
        sentences = part.value.split(". ")
        kept = [text for text in sentences if not any(word in text for word in self.words)]
        return Part("content", ". ".join(kept).rstrip(".") + ".")

    def wrap(self, model, fitted):
        def answer(requests):
            return model.ask([r.with_parts(map(self.clean, r.turns[-1].parts)) for r in requests])

        return Wrapped(model.info, answer)
