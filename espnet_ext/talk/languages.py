"""Which language each stretch of speech is written in: the likeliest path through them, where a switch has a price."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from espnet_ext.talk.windows import Window

# A switch costs as much as this many seconds of speech that is surely in another language. So it takes twice as
# long to leave a language and come back, which a foreign term or a short reply does not.
SWITCH_S = 1.5
SURE_LOG_ODDS = 4.0
# An accent can keep the model leaning to a wrong language for long, so doubt must count for very little.
_STEEPNESS = 4
# English with a strong accent is taken for the speaker's first language. The reverse hardly happens.
_ACCENT_LOG_ODDS = 1.5
_KEPT_LANGUAGES = 5


class Guess(NamedTuple):
    """What the model makes of one stretch."""

    speech_s: float
    chances: dict[str, float]  # of its likeliest languages

    def cost_s(self, language: str) -> float:
        if not self.chances.get(language):
            return self.speech_s
        against = math.log(max(self.chances.values()) / self.chances[language])
        against = max(0.0, against - _ACCENT_LOG_ODDS * (language == "en"))
        return self.speech_s * min(against / SURE_LOG_ODDS, 1.0) ** _STEEPNESS


def guess(speech_s: float, chances: Mapping[str, float]) -> Guess:
    likeliest = sorted(chances, key=chances.__getitem__, reverse=True)[:_KEPT_LANGUAGES]
    return Guess(speech_s, {language: chances[language] for language in likeliest})


def choose_languages(guesses: Sequence[Guess], before: str | None) -> list[str]:
    """One for each stretch, by Viterbi's search. ``before`` is that of the speech before them."""
    languages = dict.fromkeys([*filter(None, [before]), *(language for each in guesses for language in each.chances)])
    paths = {language: (SWITCH_S * (before not in (None, language)), list[str]()) for language in languages}
    for each in guesses:
        least_s, best = min(paths.values())
        for language, staying in paths.items():
            cost_s, path = staying if staying[0] <= least_s + SWITCH_S else (least_s + SWITCH_S, best)
            paths[language] = cost_s + each.cost_s(language), [*path, language]
    return min(paths.values())[1]


def split_by_language(window: Window, languages: Sequence[str | None]) -> Iterator[tuple[Window, str | None]]:
    """``languages`` begin with those of the window's stretches."""
    for language, pairs in groupby(zip(window.stretches, languages, strict=False), key=lambda pair: pair[1]):
        yield Window(tuple(stretch for stretch, _ in pairs)), language
