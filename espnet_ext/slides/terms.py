"""From a slide's lines to the terms that a recogniser could misspell, the most valuable first."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from espnet_ext.slides.boilerplate import without_boilerplate
from espnet_ext.slides.rarity import UNKNOWN, WORD, rarity, words_of
from espnet_ext.slides.slide import Slide
from espnet_ext.text.normalise import HAN, normalise

RARE = 5.0  # a word of prose is a term from here: once in 100,000 words
_EVERYDAY = 4.0  # a word under this is no term even between commas, and joins no compound
# Lengths count a Han character as 1 and any other word as 2.
_ONE_TERM = 6  # a Chinese phrase up to this length is not cut into words
_SHORT = 8  # a phrase up to this length is a term as it stands
_LONGEST_ENTRY = 16  # and so is an entry of a word list, up to this one

_NUMBERING = re.compile(
    r"^\s*(?:[(（]?[0-9]{1,3}(?:[.．](?![0-9])|[)）、])|(?:[0-9]+\.)+[0-9]+\s|[(（]?[一二三四五六七八九十]+[)）、])"
)
_TOKEN = rf"(?:{HAN.pattern}|{WORD.pattern})"
# Words joined by single spaces. Between Han characters a space parts two phrases, and a middle dot joins a name.
_PHRASE = re.compile(rf"{_TOKEN}(?:(?:(?<!{HAN.pattern}) | (?!{HAN.pattern})|[·&])?{_TOKEN})*")
_QUOTED = re.compile(r"[《“「『]([^《》“”「」『』]+)[》”」』]")
_SENTENCE_END = re.compile(r"[。！？]|[.!?]$|[a-z]{3}[.!?] ")
_NO_SINGLE_TERM = re.compile(rf"{_SENTENCE_END.pattern}|[:：]|{HAN.pattern} {HAN.pattern}")


def slide_terms(slide: Slide) -> list[str]:
    """The title's terms, then the others from the rarest, each once and as the slide spells it."""
    return deck_terms([slide])[0]


def _terms_of(slide: Slide) -> list[str]:
    ranked: dict[str, str] = {}
    for lines in (slide.lines[: slide.title_lines], slide.lines[slide.title_lines :]):
        found = [term for line in lines for term in _terms_of_line(line)]
        if slide.is_list:
            found += [line for line in lines if _length(line) <= _LONGEST_ENTRY and not _NO_SINGLE_TERM.search(line)]
        found += [term for above, below in pairwise(lines) for term in _across_break(above, below)]
        for term in sorted(filter(_can_be_said, found), key=_rank, reverse=True):
            ranked.setdefault(normalise(term), term)
    return list(ranked.values())


def deck_terms(slides: Sequence[Slide]) -> list[list[str]]:
    return [_terms_of(slide) for slide in without_boilerplate(slides)]


def _length(phrase: str) -> int:
    return len(HAN.findall(phrase)) + 2 * len(WORD.findall(phrase))


def _can_be_said(term: str) -> bool:
    """A lone letter or character, or a number, would match almost any speech."""
    return len(term) > 1 and any(map(str.isalpha, term))


def _rank(term: str) -> tuple[float, float]:
    """By its rarest word, so that a phrase of everyday words does not pass a rare name."""
    return max(map(rarity, words_of(term)), default=0.0), rarity(term)


def _terms_of_line(line: str) -> Iterator[str]:
    line = _NUMBERING.sub("", line).strip()
    phrases = _PHRASE.findall(line)
    short = {phrase for phrase in phrases if _length(phrase) <= _SHORT}
    is_list = not _SENTENCE_END.search(line) and 2 * sum(phrase in short for phrase in phrases) > len(phrases)
    quoted = set(_QUOTED.findall(line))
    for phrase in phrases:
        stands = phrase in short and (
            len(phrases) == 1 or phrase in quoted or (is_list and rarity(phrase) >= _EVERYDAY)
        )
        if stands:
            yield phrase
        if not (stands and _length(phrase) <= _ONE_TERM and not WORD.search(phrase)):
            yield from _terms_of_prose(phrase)


def _terms_of_prose(phrase: str) -> Iterator[str]:
    words = words_of(phrase)
    yield from (word for word in words if rarity(word) >= RARE)
    for kind, members in groupby(words, _kind_of_part):
        parts = list(members)
        joined = (" " if kind == "capital" else "").join(parts)
        is_term = kind and len(parts) > 1 and _length(joined) <= _SHORT and joined in phrase
        if is_term and max(map(rarity, parts)) >= (RARE if kind == "han" else _EVERYDAY):
            yield joined


def _kind_of_part(word: str) -> str:
    """Neighbours of one kind make a compound or a name, as 卷积 and 神经网络 do, or Monte and Carlo."""
    if HAN.match(word):
        return "han" if rarity(word) >= _EVERYDAY else ""
    return "capital" if word[0].isupper() and rarity(word) >= _EVERYDAY - 1 else ""


def _across_break(above: str, below: str) -> Iterator[str]:
    """Chinese prose wraps in the middle of words. Only a word of the dictionary is put together again."""
    if _length(above) <= 2 * _SHORT or not (HAN.match(above[-1]) and HAN.match(below)):
        return
    end = above[-_SHORT:]
    edge = len("".join(words_of(end)))
    place = 0
    for word in words_of(end + below[:_SHORT]):
        if place < edge < place + len(word) and RARE <= rarity(word) < UNKNOWN:
            yield word
        place += len(word)
