"""The terms of a deck, how likely each is to be spoken just now, and where a transcript sounds like one."""

import copy
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from espnet_ext.slides.rarity import WORD
from espnet_ext.slides.sounds import key_of, units_of
from espnet_ext.slides.vocabulary import plain

OWN_TERMS = "terms"  # in place of a slide's name, for the user's list

# How much of the speaker's attention goes to each group of slides.
_ON_SCREEN, _NEARBY, _WHOLE_DECK = 1.0, 1 / 8, 1 / 8
# However short a slide is, the speaker is not bound to say its terms.
_FEWEST_TERMS = 12
# Of the term's key. A term that is one of very many would not pass from further away.
_MOST_EDITS_A_LETTER, _MOST_IF_UNLIKELY, _UNLIKELY_SHARE = 0.5, 0.35, 1 / 400
_LONGEST_KEY = 120  # about 18 Han characters or 12 English words: more is a sentence, not a term
_SHORTEST_KEY = 5
_CLAUSE_END = re.compile(r"[,.;:?!]\s|[，。；：？！、]|[,;?!](?!\d)")


class Term(NamedTuple):
    text: str
    slide: str
    key: str
    share: float  # about the chance that a term which is spoken is this one


class Match(NamedTuple):
    term: Term
    start: int  # the place in the transcript that sounds like it
    end: int
    edits: int  # between their keys


class Glossary:
    """``slides`` gives each slide's terms by its name. All slides count alike, as the pages of a PDF do.

    ``own_terms`` are the user's, and count as much as a slide that is always on screen.
    """

    def __init__(self, slides: Mapping[str, Sequence[str]], own_terms: Sequence[str] = ()) -> None:
        self._given = {**slides, OWN_TERMS: own_terms}
        self._slides = {name: _with_their_words(terms) for name, terms in self._given.items()}
        self._groups = [([OWN_TERMS], _ON_SCREEN), (list(slides), _ON_SCREEN)]
        self._slide_counts = Counter(text for terms in self._slides.values() for text in set(map(plain, terms)))

    def showing(self, on_screen: Collection[str], nearby: Collection[str] = ()) -> Self:
        """The terms of the slides ``nearby`` then need more evidence, and those of the others still more."""
        view = copy.copy(self)
        vars(view).pop("terms", None)
        view._groups = [
            ([OWN_TERMS], _ON_SCREEN),
            (list(on_screen), _ON_SCREEN),
            ([name for name in nearby if name not in on_screen], _NEARBY),
            ([name for name in self._slides if name != OWN_TERMS], _WHOLE_DECK),
        ]
        return view

    def likeliest(self) -> list[str]:
        """The terms as they were given: the user's, and those of the slides on screen and nearby."""
        groups = self._groups[:3]
        return list(dict.fromkeys(term for names, _ in groups for name in names for term in self._given[name]))

    def slides_with(self, text: str) -> int:
        """How many have it as a term, or as a word of one."""
        return self._slide_counts[plain(text)]

    @cached_property
    def terms(self) -> list[Term]:
        """Each once, with the likeliest slide that has it, from the shortest key."""
        slide_of: dict[str, str] = {}
        shares: dict[str, float] = {}
        for names, attention in self._groups:
            total = max(_FEWEST_TERMS, sum(len(self._slides[name]) for name in names))
            for name in names:
                for text in self._slides[name]:
                    slide_of.setdefault(text, name)
                    shares[text] = shares.get(text, 0.0) + attention / total
        terms = [Term(text, name, self._slides[name][text], shares[text]) for text, name in slide_of.items()]
        return sorted(terms, key=lambda term: len(term.key))

    def matches(self, transcript: str) -> Iterator[Match]:
        """Every run of characters or words in one clause that sounds somewhat like a term, or spells it."""
        if not self.terms:
            return
        keys = [term.key for term in self.terms]
        lengths = np.array([len(key) for key in keys])
        is_unlikely = np.array([term.share < _UNLIKELY_SHARE for term in self.terms])
        allowed = (lengths * np.where(is_unlikely, _MOST_IF_UNLIKELY, _MOST_EDITS_A_LETTER)).astype(np.uint8)
        spans = sorted(_spans(transcript, max(lengths + allowed)), key=lambda span: len(span[0]))
        for length, group in groupby(spans, key=lambda span: len(span[0])):
            heard, near = list(group), np.flatnonzero(abs(lengths - length) <= allowed)
            if not len(near):
                continue
            edits = cdist(
                [key for key, _, _ in heard], [keys[each] for each in near], scorer=Levenshtein.distance, dtype=np.uint8
            )
            for row, column in zip(*np.nonzero(edits <= allowed[near]), strict=True):
                _, start, end = heard[row]
                yield Match(self.terms[near[column]], start, end, int(edits[row, column]))


def _with_their_words(terms: Sequence[str]) -> dict[str, str]:
    """Each with its key. A speaker may say any word of a phrase alone."""
    texts = (text for term in terms if len(term) <= _LONGEST_KEY for text in (term, *_words_in(term)))
    return {text: key for text in texts if _SHORTEST_KEY <= len(key := _key(text)) <= _LONGEST_KEY}


def _words_in(term: str) -> Iterator[str]:
    for word in WORD.findall(term):
        yield word
        yield from re.split("[-_]", word)


@lru_cache(maxsize=1 << 14)
def _key(text: str) -> str:
    return key_of(units_of(text)) if any(map(str.isalpha, text)) else ""


def _spans(transcript: str, longest_key: int) -> Iterator[tuple[str, int, int]]:
    units = units_of(transcript)
    for first in range(len(units)):
        for last in range(first, len(units)):
            ends_clause = last > first and _CLAUSE_END.search(transcript, units[last - 1].end, units[last].start)
            if ends_clause or len(key := key_of(units[first : last + 1])) > longest_key:
                break
            yield key, units[first].start, units[last].end
