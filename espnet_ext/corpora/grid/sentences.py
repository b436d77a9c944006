"""GRID's six-word grammar. A clip's file name spells its sentence, one character a word."""

from string import ascii_lowercase

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

WORD_CHOICES = (
    {word[0]: word for word in ("bin", "lay", "place", "set")},
    {word[0]: word for word in ("blue", "green", "red", "white")},
    {word[0]: word for word in ("at", "by", "in", "with")},
    {letter: letter for letter in ascii_lowercase if letter != "w"},
    dict(zip("z123456789", _DIGITS, strict=True)),
    {word[0]: word for word in ("again", "now", "please", "soon")},
)


def spell_out(code: str) -> str | None:
    """``bbaf2n`` gives ``bin blue at f two now``; a name that is no GRID sentence gives None."""
    words = [choices[key] for key, choices in zip(code, WORD_CHOICES, strict=False) if key in choices]
    return " ".join(words) if len(words) == len(code) == len(WORD_CHOICES) else None
