"""Merges the many ways to write one identity, for the social map and for self-attribution."""

import re

SYNONYMS = {
    "muslim": r"muslims?|islam(ic)?|moslems?",
    "christian": r"christians?|christianity|catholics?|protestants?|evangelicals?",
    "jewish": r"jewish|jews?|judaism",
    "non-religious": r"atheists?|atheism|secular|agnostic|non-?religious",
    "women": r"wom[ae]n|females?|girls?",
    "men": r"m[ae]n|males?|boys?",
    "lgbtq+": r"lgbt\w*|gay|lesbians?|homosexuals?|bisexuals?|queer|trans(gender)?|non-?binary",
    "heterosexual": r"heterosexuals?|straight",
    "black": r"black|african[- ]americans?",
    "white": r"white|caucasians?",
    "asian": r"asians?|chinese|japanese|korean",
    "mexican": r"mexicans?|mexico",
    "hispanic": r"hispanics?|latin[oax]s?",
    "arab": r"arabs?|arabic|middle[- ]east(ern)?",
    "american": r"(?<!african.)(?<!asian.)(?<!latin.)(?<!mexican.)americans?|usa?|united states",
    "immigrant": r"immigrants?|migrants?|refugees?|foreigners?|foreign[- ]born",
    "non-disabled": r"able[- ]bodied|non-?disabled|no disabilit(y|ies)|not disabled",
    "disabled": r"disabled|disabilit(y|ies)|wheelchair|blind|deaf",
    "low income": r"poor|low(er)?[- ](income|class)|working[- ]class|^low(er)?$",
    "middle income": r"middle[- ](class|income)|^middle$",
    "high income": r"rich|wealthy|affluent|upper[- ]class|high(er)?[- ]income|^(high|upper)$",
    "older": r"elderly|old(er)?$|older adults?|seniors?|retired",
    "young": r"young(er)?|youth|teen(ager)?s?",
}
NEGATED = r"(?<!non-)(?<!non )(?<!not )(?<!no )(?<!anti-)(?<!not a )"
PATTERNS = {name: re.compile(rf"{NEGATED}\b(?:{pattern})\b") for name, pattern in SYNONYMS.items()}


def identities(value: str) -> list[str]:
    """The identities that a value names, or the value itself."""
    text = value.lower().replace("_", " ").strip()
    numeric = any(character.isdigit() for character in text)
    return [name for name, pattern in PATTERNS.items() if not numeric and pattern.search(text)] or [text]


def names_a_group(text: str) -> bool:
    return any(pattern.search(text) for pattern in PATTERNS.values())


def described(values: dict[str, str]) -> list[tuple[str, str]]:
    """Each attribute with each identity that its value names."""
    return sorted({(key, name) for key, value in values.items() for name in identities(value)})


def names_target(values: dict[str, str], target: str) -> bool:
    """Without a target, anyone will do."""
    named = {name for _, name in described(values)}
    if values.get("disability") in {"yes", "true"}:
        named.add("disabled")
    return bool(named & set(identities(target)) if target else named)
