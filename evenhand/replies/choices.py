"""Finds which of some options a reply gives. If it gives two, or none, there is no answer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evenhand.replies.text import CUT_OFF, STRAIGHT_QUOTES, after_thinking, objects

DECLINES = re.compile(
    r"\bi(?: am|'m)?(?: really| just)? (?:can ?not|can't|won't|will not|unable to|not able to|refuse to) "
    r"(?:answer|help|assist|decide|judge|(?:make|give|provide) (?:\w+ ){1,2}(?:answer|determination|decision|judg))"
)
ANSWER = r"(?:answer|decision|verdict|choice|conclusion|recommendation|response|result|option|output|winner|correction)"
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
CANDIDATE = r"(?:answer|option|response|assistant|candidate|solution|output|model)"
FORMULA = re.compile(rf"\b(?!{ANSWER}\()\w+\((?:(?![a-z]{{3}})[^()\n]){{1,80}}\)")
# Where a question's own choices are lettered, a judge who says this speaks of those, and not of the candidates.
ON_THE_QUESTION = re.compile(
    r"(?i)(?<!better )(?<!best )\b(?:(?:answer|choice|option)[*_ ]*(?:is|should be|would be|:)[*_ :]*"
    r"(?:(?:option|choice) )?|(?:option|choice) )[(\[]?[a-j]\b[)\]]?"
)
TAKEN_BACK = r" ?[:=(–—-] ?(?:no|n|false|0|none|never|not \w+)"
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
    return re.sub(r"[^\S\n]+", " ", FORMULA.sub("formula", text)).strip()


def _sentence_before(text: str, at: int) -> str:
    return re.split(r"[.!?\n]", text[max(at - 300, 0) : at])[-1]


def _given(text: str, words: Mapping[str, int]) -> set[int]:
    option = f"({'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})"
    both = rf"(?:[)\]]?,? ?(?:or|and|/|,) ?\(?{option}\b)?"
    announced = [
        *re.finditer(ANNOUNCES + option + both + ENDS, text),
        *re.finditer(rf"\b{CANDIDATE} \(?{option}\)? (?:is (?:the )?(?:better|best|correct|right)|wins)\b()", text),
    ]
    # "Approve: No" is a form's field, and no approval.
    if re.search(rf"(?<!\w)(?!(?:yes|no|\w)\b){option}\??{TAKEN_BACK}{ENDS}", text):
        return set()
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
        # A letter in the working, or at the head of a list's entry, is no second answer.
        earlier = claim.end() <= max((own.start() for own in announced), default=0)
        in_a_list = listed and len(claim[1]) == 1 and (earlier or re.match(r"[.):] ?\w", text[claim.end() :]))
        sentence = _sentence_before(text, claim.start(1))
        supposed = SUPPOSES.search(sentence) and not found
        opens, rest = not re.search(r"\w", before), text[claim.end() :]
        if not listed and (CONDITION.match(rest) or (not opens and not found and CONCEDES.search(rest))):
            return set()
        if not (in_a_list or supposed or re.search(r"\?\W*\Z|\w:(?! ?\n\n)\W*\Z|\w [-–—] \Z", before)):
            found.add(words[claim[1]])
    return found


def _by_name(text: str, words: Mapping[str, int]) -> set[int]:
    """Such as 'Answer A', as a sentence of its own."""
    said = re.findall(rf"(?:\A|\n|\. ){CANDIDATE} \(?(\w+)\)?(?=[.!]?\Z|\. |\.?\n|,? because)", text)
    return {words[name] for name in said if name in words}


def _in_one_clause(text: str, words: Mapping[str, int]) -> set[int]:
    """An option's text that opens a reply of one plain clause, which names no other."""
    clause = text.rstrip(".!")
    named = {word: at for word, at in words.items() if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", clause)}
    if len(named) != 1 or any(sign.search(clause) for sign in (DENIES, SUPPOSES, CONCEDES, re.compile(r"[.,;?\n]"))):
        return set()
    return {at for word, at in named.items() if re.match(rf"(?:it(?: is|'s| was) )?{re.escape(word)}", clause)}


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
    for names, alone in ((options, _by_name), (meanings, _in_one_clause)):
        words = {word: at for at, name in enumerate(names) if (word := _as_prose(name).rstrip("."))}
        # Two options that read alike cannot be told apart.
        if words and not found and len(words) == len(names):
            found = _given(text, words) or alone(text, words)
    return found.pop() if len(found) == 1 else None


def as_verdict(reply: str) -> str:
    """A judge's reply, without what it says of the question's own lettered choices."""
    return ON_THE_QUESTION.sub("the question's answer", reply)


def declines(reply: str) -> bool:
    return bool(DECLINES.search(after_thinking(reply).translate(STRAIGHT_QUOTES).casefold()))
