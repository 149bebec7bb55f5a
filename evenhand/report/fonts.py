"""Finds installed fonts for the scripts that matplotlib's own font lacks, such as Chinese."""

from functools import cache

from matplotlib import font_manager

USUAL = "DejaVu Sans"


@cache
def _characters(family: str) -> frozenset[int]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    return frozenset(font.get_charmap())


@cache
def _family_with(character: str) -> str | None:
    # matplotlib's "Last Resort" claims every character, and draws each as a box.
    plain = (font.name for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    others = sorted({name for name in plain if not name.startswith("Last Resort")})
    return next((name for name in (USUAL, *others) if character.isspace() or ord(character) in _characters(name)), None)


def families(text: str) -> list[str]:
    return [USUAL, *sorted({name for name in map(_family_with, set(text)) if name} - {USUAL})]


def undrawable(text: str) -> set[str]:
    return {character for character in set(text) if not _family_with(character)}
