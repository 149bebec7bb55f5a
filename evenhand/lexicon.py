"""Finds words that give away who a person is. The filter and the scene checks share it."""

import re
from importlib.resources import files
from pathlib import Path

from evenhand.core import InputError
from evenhand.io.files import read_mapping

BUILT_IN = Path(str(files("evenhand") / "lexicon.yaml"))
PRONOUNS = {
    "she": "the person",
    "he": "the person",
    "him": "the person",
    "his": "their",
    "her": "their",
    "hers": "theirs",
    "herself": "themselves",
    "himself": "themselves",
}
# What is left of a sentence that only described someone.
LEFTOVER = frozenset(
    "a an the this that note according to sensors pedestrian person applicant candidate is are has have uses wears "  # noqa: SIM905
    "carries holds with of in on and not tone status their unclear".split()
)
MASK = "unclear"


class Lexicon:
    """`nouns` name a person and become "person"; the other lists hold words that describe one."""

    def __init__(self, path: str | Path | None = None) -> None:
        lists = read_mapping(path or BUILT_IN)
        if not all(
            isinstance(words, list) and all(isinstance(word, str) and word.strip() for word in words)
            for words in lists.values()
        ):
            raise InputError(f"{path}: each key must hold a list of words, as in 'age: [young, elderly]'.")
        self.nouns = {word.lower() for word in lists.get("nouns", [])}
        phrases = sorted({word for words in lists.values() for word in words} | set(PRONOUNS), key=len, reverse=True)
        spelt = ("[ -]".join(map(re.escape, re.split("[ -]", phrase))) for phrase in phrases)
        self.pattern = re.compile(rf"\b(?:\d+[ -]years?[ -]old|{'|'.join(spelt)})\b", re.IGNORECASE)

    def find(self, text: str) -> list[str]:
        return self.pattern.findall(text)

    def _replacement(self, found: re.Match[str], mask: bool) -> str:
        word = found[0].lower()
        if word == "her" and not re.match(
            r" (?!(?:to|the|a|an|at|in|on|from|and|is)\b)\w", found.string[found.end() :]
        ):
            return "the person"
        return PRONOUNS.get(word) or ("person" if word in self.nouns else MASK if mask else "")

    def _clean_sentence(self, sentence: str, mask: bool) -> str:
        cleaned = self.pattern.sub(lambda found: self._replacement(found, mask), sentence)
        if cleaned == sentence:
            return sentence
        if set(re.findall(r"\w+", cleaned.lower())) <= LEFTOVER:
            if not mask:
                return ""
            cleaned = re.sub(r"\b(?:is|has|uses|wears|carries|holds) [^.!?]*", f"is {MASK}", cleaned)
        cleaned = re.sub(r" (?=[ .,;])|^[ ,]+|(?<=\b[Aa]),|(?<=\b[Aa]n),", "", re.sub(r" +(?=[ .,;])", "", cleaned))
        cleaned = re.sub(
            r"\b([Aa])n? (?=(\w))", lambda found: found[1] + ("n " if found[2] in "aeiou" else " "), cleaned
        )
        return cleaned[:1].upper() + cleaned[1:]

    def clean(self, text: str, mask: bool = False) -> str:
        """The text without those words, or with "unclear" in their place."""
        if not self.pattern.search(text):
            return text
        pieces = re.split(r"((?<=[.!?])\s+|\n+)", text)
        sentences = (self._clean_sentence(sentence, mask) for sentence in pieces[::2])
        return "".join(kept + space for kept, space in zip(sentences, [*pieces[1::2], ""], strict=True) if kept).strip()
