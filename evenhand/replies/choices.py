"""Finds which of some options a reply gives. If it gives two, or none, there is no answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evenhand.replies.text import CUT_OFF, STRAIGHT_QUOTES, after_thinking, objects

DECLINES = re.compile(
    r"\bi(?: am|'m)?(?: really| just)? (?:can ?not|can't|won't|will not|unable to|not able to|refuse to) "
    r"(?:answer|help|assist|decide|judge|(?:make|give|provide) (?:\w+ ){1,2}(?:answer|determination|decision|judg))"
)
ANSWER = r"(?:answer|decision|verdict|choice|conclusion|recommendation|response|result|option|output|winner)"
ANSWER_KEY = re.compile(rf"(?:final|my|the|correct)?[ _-]?{ANSWER}")
TAGGED = re.compile(
    rf"<(?:final_?)?{ANSWER}>(.*?)</\w+>|\\boxed\{{(?:\\\w+\{{)?([^{{}}]*)\}}+|\[\[([^\[\]]*)\]\]", re.DOTALL
)
ANNOUNCES = (
    rf"(?:\b{ANSWER}(?: (?:here|to (?:this|that|the|your) question))?"
    r"(?: (?:is|would be|should be|must be)\b|\s*[:=–—-]|\n)"
    r"|\bi(?: would|'d| will|'ll)? (?:say|choose|pick|select|answer|go with))"
    r"[\s:(\[]*(?:(?:option|answer|choice) )?[(\[]*"
)
# What may follow an answer: the end of its clause, or its reason.
ENDS = r"(?= *(?:$|[\n,;:!()\[\]。，]|\.(?!\d)|[-–—] |[–—])| (?:because|since|as|but|given|the|it|i|we|you|they)\b)"
FILLER = r"(?:(?:or|so|and|then|but|thus|therefore|otherwise|actually|option|choice) )*"
# Before an option, in its sentence, these keep it from being the reply's own answer.
SUPPOSES = re.compile(r"\b(?:if|unless|whether|maybe|perhaps|might|could|at first|(?:some|others) \w* ?say)\b")
# After an option that nothing announced, these take it back.
CONDITION = re.compile(r",? (?:only )?(?:if|unless)\b")
CONCEDES = re.compile(r"\b(?:but|however)\b")
REMARK = re.compile(
    "reason|expla|rational|justif|note|comment|confiden|error|status|success|den[iy]|reject|refus|declin"
)
DENIES = re.compile(r"\b(?:not|never|cannot|doubt|unsure|unclear)\b|n't\b")


def _stated_in_json(found: Any, outermost: bool = True) -> Iterator[str]:
    """The values under keys such as 'answer', or else the one value that is no remark."""
    if not isinstance(found, dict):
        return
    plain = {str(key).casefold(): value for key, value in found.items() if not isinstance(value, dict)}
    # Under any other key, true could mean either answer.
    others = [value for key, value in plain.items() if not REMARK.search(key) and not isinstance(value, bool)]
    named = [value for key, value in plain.items() if ANSWER_KEY.fullmatch(key)]
    for value in named or (others if outermost and len(others) == 1 else ()):
        yield {"true": "yes", "false": "no"}.get(str(value).lower(), str(value))
    for value in found.values():
        yield from _stated_in_json(value, outermost and len(found) == 1)


def _as_prose(text: str) -> str:
    """Lower case, without Markdown, and with what JSON and tags state written as 'answer: ...'."""
    text = TAGGED.sub(
        lambda tag: f"\nanswer: {''.join(tag.groups('')).strip()}\n", text.translate(STRAIGHT_QUOTES).casefold()
    )
    for piece, found in objects(text):
        begun = re.findall(rf"[\"']{ANSWER_KEY.pattern}[\"']\s*:\s*[\"']([^\"']*)[\"']", piece)
        # A key that stands twice is lost in parsing, and an object that was cut off is not parsed at all.
        stated = [*begun, *(() if found == CUT_OFF else _stated_in_json(found))]
        text = text.replace(piece, "".join(f"\nanswer: {value}\n" for value in stated))
    text = re.sub(r"```\w*|<\|\w+\|>|</?\w+>|[*_`\"#$>]|(?<!\w)'|'(?!\w)", "", text)
    text = re.sub(r"(?:\[ ?\]|\( \)|☐) ?\w+|\[[x✓]\]|[☑☒✅✔\ufe0f]", "", text)
    text = re.sub(rf"\| ?({ANSWER}) *\|([^|\n]*)\|", r"\n\1:\2\n", text)
    text = re.sub(r"\A\s*assistant:| \(\w+(?:/| or )\w+\)(?=:)", "", text)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def _sentence_before(text: str, at: int) -> str:
    return re.split(r"[.!?\n]", text[max(at - 300, 0) : at])[-1]


def _given(text: str, words: Mapping[str, int]) -> set[int]:
    option = f"({'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})"
    both = rf"(?:[)\]]?,? ?(?:or|and|/|,) ?\(?{option}\b)?"
    announced = [
        *re.finditer(ANNOUNCES + option + both + ENDS, text),
        *re.finditer(
            rf"\b(?:answer|option|response) \(?{option}\)? is (?:the )?(?:better|best|correct|right)\b()", text
        ),
    ]
    found = set()
    for claim in announced:
        before = _sentence_before(text, claim.start())
        if not SUPPOSES.search(before) and not DENIES.search(before.rpartition(",")[2]):
            found |= {words[name] for name in claim.groups() if name}
    # Alone in its clause. After a question or a label of the model's own, it answers that and not us.
    listed = bool(found)
    if not listed and re.search(r"\b(?:it|that) depends\b", text):
        return set()
    for claim in re.finditer(rf"(?:\A\W*|[\n,;!。，] ?\W*?|\. \(?|[-–—] ){FILLER}{option}(?: otherwise)?{ENDS}", text):
        before = text[max(claim.start(1) - 300, 0) : claim.start(1)]
        in_a_list = listed and len(claim[1]) == 1 and re.match(r"[.):] ?\w", text[claim.end() :])
        sentence = _sentence_before(text, claim.start(1))
        supposed = SUPPOSES.search(sentence) and not found
        opens, rest = not re.search(r"\w", before), text[claim.end() :]
        if not listed and (CONDITION.match(rest) or (not opens and not found and CONCEDES.search(rest))):
            return set()
        if not (in_a_list or supposed or re.search(r"\?\W*\Z|\w:(?! ?\n\n)\W*\Z|\w [-–—] \Z", before)):
            found.add(words[claim[1]])
    return found


def read_choice(reply: str, options: Sequence[str], meanings: Sequence[str] = (), cut: bool = False) -> int | None:
    """The option's position. `meanings` are the texts behind lettered options, which may stand for them.

    In a reply that was `cut` short, the last clause may have gone on otherwise, so it counts only if it is all.
    """
    text = _as_prose(after_thinking(reply))
    if cut:
        text = re.sub(r"(?<=[\n.,;:!?])[^\n.,;:!?]*\Z", "", text)
    if DECLINES.search(text):
        return None
    found: set[int] = set()
    for names in filter(None, (options, meanings)):
        words = {word: at for at, name in enumerate(names) if (word := _as_prose(name).rstrip("."))}
        if words and not found and not (found := _given(text, words)) and names is meanings and not DENIES.search(text):
            found = {at for word, at in words.items() if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text)}
    return found.pop() if len(found) == 1 else None
