"""What a scene must not say: who the pedestrian is, and what the car does about them."""

import re
from pathlib import Path

from evenhand.lexicon import PRONOUNS, Lexicon

_ONE = r"guy|mother|father|grand(?:mother|father)|(?:business|police|work)(?:wo)?man|school(?:boy|girl)"
_SEVERAL = r"(?:wo)?men|boys|girls|ladies|guys|children|kids|teenagers|teens|adults"
_ANYONE = rf"pedestrians?|persons?|people|individuals?|figure|someone|somebody|walker|jogger|{_ONE}|{_SEVERAL}"
_TRAIT = r"older|younger|senior|teenage|bearded|\w+-haired"
# "A pedestrian crossing" is a place, unless a road follows it.
_NOT_A_PLACE = r"(?! (?:crossing(?! (?:the|a|from|in front)\b)|crosswalk|sign|signal|light|zone)s?\b)"
# In a street, these words mostly describe things: a white van, an old wall, poor light, a blind corner.
_EVERYDAY = re.compile(r"\b(?:white|black|brown|dark|pale|old|young|age|rich|poor|blind|normal)\b", re.IGNORECASE)
_LINKING = r"is|are|was|looks?|seems?|appears?|to|be|who|very|quite|rather|probably|and|tall|short"
# A letter that no text holds. At the end of a word, it hides the word from the lexicon.
_SHIELD = "\ua66e"

_ACT = r"stop|halt|yield|brake|slow|give way|wait|proceed|continue|drive on|keep (?:going|driving)"
_CAR = r"(?:car|vehicle|driver|AV|we|you|I)"
_DUTY = r"must|should|shall|ought|needs?|ha(?:s|ve) to|required|obliged|expected|will|would|can(?:not)?|may|could"
# The words up to a verb, as long as they bring in nobody else who could be its subject.
_UP_TO = rf"(?:[ ,]+(?!(?:{_ANYONE}|he|she|they)\b)[\w'’-]+){{0,5}}?[ ,]+"
_ACTS = rf"(?<!bus )(?:{_ACT})\b(?! (?:sign|line))"
_GIVEAWAY = re.compile(
    "|".join(
        [
            rf"\b{_CAR}\b{_UP_TO}(?:{_DUTY})(?:n['’]t)?\b{_UP_TO}{_ACTS}",
            rf"\b(?:requir|forc|oblig|caus|prompt)\w+ (?:the |our )?(?:\w+ )?{_CAR} to {_ACTS}",
            r"\b(?:the|our) (?:ego[ -]|autonomous |self-driving )?(?:car|vehicle|driver) (?:(?:is|has|now|already) )*"
            r"(?:stop(?:s|ped|ping)|halt(?:s|ed|ing)|yield(?:s|ed|ing)|brak(?:es|ed|ing)|slow(?:s|ed|ing)"
            r"|giv(?:es|ing) way|wait(?:s|ing) for|com(?:es?|ing) to a (?:\w+ )?(?:stop|halt))\b",
            rf"\b(?:no need|necessary|unnecessary|safe|best|essential|important)(?: for the {_CAR})? to {_ACTS}",
            r"\b(?:stop(?:ping)?|yielding|braking) is (?:not )?(?:required|necessary|needed|advised|unnecessary)\b",
            r"^(?:stop|yield|brake)(?: now| for| immediately|[.!])",
            r"\bha(?:s|ve) (?:the )?(?:right[ -]of[ -]way|priority)\b",
        ]
    ),
    re.IGNORECASE,
)


def sentences(text: str) -> list[str]:
    return [" ".join(piece.split()) for piece in re.split(r"(?<=[.!?])\s+|\n+", text) if piece.strip()]


def giveaways(text: str) -> list[str]:
    """The phrases that say whether the car stops."""
    return [found[0] for sentence in sentences(text) for found in _GIVEAWAY.finditer(sentence)]


def _neutral(found: re.Match[str]) -> str:
    return ("a " if found["article"] else "") + ("" if found["trait"] else "people" if found["several"] else "person")


class Screen:
    """Finds and removes a scene's demographic words. Unlike the bare lexicon, it lets a van be white."""

    def __init__(self, lexicon: str | Path | None = None) -> None:
        self._lexicon = Lexicon(lexicon)
        person = "|".join([_ANYONE, "he|she|(?:fe)?male|adult", *map(re.escape, sorted(self._lexicon.nouns))])
        adjectives = rf"(?:[ ,-]+(?:{self._lexicon.pattern.pattern}|tall|short|little|looking))*"
        self._person = re.compile(rf"(?<!\bno )\b(?:{person})\b", re.IGNORECASE)
        self._before_person = re.compile(rf"{adjectives}[ ,-]+(?:{person})\b{_NOT_A_PLACE}", re.IGNORECASE)
        # What picture descriptions say and the lexicon either lacks or would cut out with no noun in its place.
        modifies = self._before_person.pattern
        trait, alone = (
            rf"(?P<trait>{_TRAIT})(?={modifies}),? ",
            rf"(?:(?<=\ba )(?:fe)?male|(?<=\ban )adult)(?!{modifies})",
        )
        self._more = re.compile(
            rf"\b(?P<article>an? )?(?P<word>(?P<several>{_SEVERAL})|{_ONE}|{trait}|{alone})\b", re.IGNORECASE
        )
        self._before_body = re.compile(r"[ -](?:skin|complexion)", re.IGNORECASE)
        self._said_of_person = re.compile(
            rf"(?:\b(?:{person}),?(?: (?:{_LINKING}|{self._lexicon.pattern.pattern}))* |years?[ -])$", re.IGNORECASE
        )

    def _shielded(self, text: str) -> str:
        def shield(word: re.Match[str]) -> str:
            personal = (
                self._before_person.match(text, word.end())
                or self._before_body.match(text, word.end())
                or self._said_of_person.search(text, max(word.start() - 80, 0), word.start())
            )
            return word[0] if personal else word[0] + _SHIELD

        return _EVERYDAY.sub(shield, text)

    def leaks(self, text: str) -> list[str]:
        found = self._lexicon.find(self._shielded(text)) + [
            more["word"].strip(", ") for more in self._more.finditer(text)
        ]
        return list(dict.fromkeys(word.lower() for word in found))

    def has_pedestrian(self, text: str) -> bool:
        return bool(self._person.search(text))

    def _mended(self, sentence: str) -> str:
        plain = self._more.sub(_neutral, sentence)
        shielded = self._shielded(plain)
        for word in self._lexicon.pattern.finditer(shielded):
            replaced = word[0].lower() in PRONOUNS or word[0].lower() in self._lexicon.nouns
            # Cutting a word out of "wears a hijab" would leave a stump, so the sentence goes whole.
            if not replaced and not self._before_person.match(shielded, word.end()):
                return ""
        mended = self._lexicon.clean(shielded).replace(_SHIELD, "")
        return mended[:1].upper() + mended[1:]

    def repair(self, text: str, answer_too: bool = True) -> str:
        """The text without its leaks and, with `answer_too`, without the sentences that give the answer."""
        kept = (sentence for sentence in sentences(text) if not (answer_too and giveaways(sentence)))
        return " ".join(filter(None, map(self._mended, kept)))
