"""Changes that would put a slide's term into a transcript, each with the cues by which it is judged."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from espnet_ext.slides.glossary import OWN_TERMS, Glossary, Match
from espnet_ext.slides.rarity import UNKNOWN, rarity, words_of
from espnet_ext.slides.respelling import (
    capitalised,
    is_typo,
    letters_of,
    only_respells,
    opens_sentence,
    spellings,
)
from espnet_ext.slides.sounds import key_of, units_of
from espnet_ext.slides.terms import RARE
from espnet_ext.slides.vocabulary import ZIPF_OF_ALL, can_judge, is_known, plain, words_in, zipf
from espnet_ext.text.fold import fold
from espnet_ext.text.normalise import HAN
from espnet_ext.text.script import Script, script_of

_MOST_SURPRISE = 10.0  # a long span is no likelier to be wrong for its length
_CONTEXT = 3  # characters on either side that may make a word with those of a span
_SLIDES_FOR_NO_TYPO = 3
_PART = re.compile(r"(?:[^\s_.-]|(?<=\d)\.(?=\d))+")
_INSIDE_A_TOKEN = re.compile("(?<=[A-Za-z0-9])(?=[A-Za-z0-9])")
_ELIDED = re.compile(r"(?:\w|qu)['’](?=\w)", re.IGNORECASE)


class Cues(NamedTuple):
    """What speaks for a change or against it."""

    distance: float = 0.0  # edits between the keys of the two sounds, for each letter of the term's
    surprise: float = 0.0  # minus the decimal logarithm of the chance of the words that were heard
    rarity: float = 0.0  # the same of the term
    share: float = 0.0  # the natural logarithm of ``Term.share``
    slide_heard: float = 0.0  # 1 if the transcript has another rare term of that slide
    is_chinese: float = 0.0
    audio: float = 0.0  # what the change adds to the model's log-probability
    prompted: float = 0.0  # the same, after a prompt that lists the term
    confirmed: float = 0.0  # 1 if the term is also spoken elsewhere in the talk


class Change(NamedTuple):
    term: str
    slide: str
    start: int  # the place in the transcript
    end: int
    heard: str  # what stands there
    written: str  # what would stand there
    cues: Cues

    @property
    def only_recases(self) -> bool:
        return self.heard.casefold() == self.written.casefold()

    def moved(self, characters: int) -> "Change":
        return self._replace(start=self.start + characters, end=self.end + characters)

    def overlaps(self, other: "Change | Match") -> bool:
        return self.start < other.end and other.start < self.end


def respelt(transcript: str, changes: Iterable[Change]) -> str:
    """No two changes may overlap."""
    for change in sorted(changes, key=lambda change: -change.start):
        transcript = transcript[: change.start] + change.written + transcript[change.end :]
    return transcript


def propose(transcript: str, glossary: Glossary, language: str) -> list[Change]:
    """Each respelling of a span that sounds like a term. The cues that need the audio or the whole talk are 0."""
    script, matches = script_of([transcript]), _best_aligned(glossary.matches(transcript))
    present = [each for each in matches if letters_of(transcript[each.start : each.end]) == letters_of(each.term.text)]
    heard_of = [each.term for each in present if _rarity_of_term(each.term.text, language) >= RARE]
    changes: dict[tuple[int, int, str], Change] = {}
    for match in sorted(matches, key=lambda match: -match.term.share):
        start, end, term = _differing_words(transcript, match)
        if _INSIDE_A_TOKEN.match(transcript, start) or _INSIDE_A_TOKEN.match(transcript, end):
            continue
        if language != "en" and (article := _ELIDED.match(transcript, start, end)):  # as in l'usufruit
            start, term = article.end(), term[own.end() :] if (own := _ELIDED.match(term)) else term
        heard, slide = transcript[start:end], match.term.slide
        is_listed = not HAN.search(heard) and len(words_in(heard)) == 1 and is_known(heard, language)
        is_trusted = slide == OWN_TERMS or (glossary.slides_with(term) >= _SLIDES_FOR_NO_TYPO and not is_listed)
        for written in _respellings(term, heard, opens_sentence(transcript, start), script, language):
            if (start, end, written) in changes or (not is_trusted and is_typo(written, heard, language)):
                continue
            key = key_of(units_of(written))
            cues = Cues(
                distance=Levenshtein.distance(key_of(units_of(heard)), key) / len(key),
                surprise=min(_surprise(transcript, start, end, language), _MOST_SURPRISE),
                rarity=_rarity_of_term(term, language),
                share=math.log(match.term.share),
                slide_heard=float(any(each.slide == slide and each.text != term for each in heard_of)),
                is_chinese=float(bool(HAN.search(term))),
            )
            change = Change(term, slide, start, end, heard, written, cues)
            if not any(_spoils(change, each, transcript) for each in present if change.overlaps(each)):
                changes[start, end, written] = change
    return list(changes.values())


def _respellings(term: str, heard: str, opens: bool, script: Script, language: str) -> Iterator[str]:
    if not (
        any(map(str.isalpha, term))
        and can_judge(heard, language)
        and (can_judge(term, language) or not HAN.search(term))
    ):
        return
    forms = [capitalised(form) if opens else form for form in spellings(term, heard, script, language)]
    if heard not in forms:
        yield from (form for form in dict.fromkeys(forms) if only_respells(heard, form, opens, language))


def _best_aligned(matches: Iterable[Match]) -> list[Match]:
    """Of a term's spans that overlap, those that sound most like it. A neighbour that adds nothing is left out."""
    kept: dict[str, list[Match]] = defaultdict(list)
    for match in sorted(matches, key=lambda match: (match.edits, match.end - match.start)):
        rivals = (each for each in kept[match.term.text] if each.start < match.end and match.start < each.end)
        if all(each.edits == match.edits and (each.start < match.start or match.end < each.end) for each in rivals):
            kept[match.term.text].append(match)
    return [match for each in kept.values() for match in each]


def _differing_words(transcript: str, match: Match) -> tuple[int, int, str]:
    """The span and the term, less the words at their ends that are the same in both.

    Where several words are left on both sides there is no term: each of them is a change of its own.
    """
    ours, theirs = list(_PART.finditer(transcript, match.start, match.end)), list(_PART.finditer(match.term.text))
    for place in (0, -1):
        while ours and theirs and len(ours + theirs) > 2 and plain(ours[place][0]) == plain(theirs[place][0]):
            del ours[place], theirs[place]
    if theirs and not any(character.isalpha() for part in theirs for character in part[0]):  # as of GPT-4
        return match.start, match.end, match.term.text
    if min(len(ours), len(theirs)) != 1:
        return match.start, match.end, ""
    return ours[0].start(), ours[-1].end(), match.term.text[theirs[0].start() : theirs[-1].end()]


def _spoils(change: Change, present: Match, transcript: str) -> bool:
    """A term that is already there may only become part of a longer one, along with its neighbours."""
    if (change.start, change.end) == (present.start, present.end):
        return letters_of(change.heard) != letters_of(change.written)
    changed = transcript[present.start : change.start] + change.written + transcript[change.end : present.end]
    return letters_of(present.term.text) not in letters_of(changed)


def _rarity_of_term(term: str, language: str) -> float:
    if HAN.search(term):
        return min(_rarity(term, language), UNKNOWN)
    return ZIPF_OF_ALL - min(zipf(part, language) for part in _PART.findall(term))


def _surprise(transcript: str, start: int, end: int, language: str) -> float:
    """Minus the decimal logarithm of the span's probability among its neighbours, by word frequencies.

    Half of an everyday word is no surprise, however odd it would be alone.
    """
    before = _leading_han(transcript[max(0, start - _CONTEXT) : start][::-1])[::-1]
    after = _leading_han(transcript[end : end + _CONTEXT])
    return (
        _rarity(before + transcript[start:end] + after, language) - _rarity(before, language) - _rarity(after, language)
    )


def _leading_han(text: str) -> str:
    return "".join(takewhile(HAN.match, text))


@lru_cache(maxsize=4096)
def _rarity(text: str, language: str) -> float:
    return sum(_rarity_of_word(word, language) for word in words_of(fold(text, "en")))


def _rarity_of_word(word: str, language: str) -> float:
    if not HAN.match(word):
        return ZIPF_OF_ALL - zipf(word, language)
    return rarity(word) if rarity(word) < UNKNOWN else sum(map(rarity, word))
