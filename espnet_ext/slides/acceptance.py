"""Which of the proposed changes are made: a logistic regression over their cues, and one spelling for a whole talk."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import mul
from statistics import fmean

from espnet_ext.slides.proposals import Change, Cues
from espnet_ext.slides.respelling import capitalised, changed_sounds, letters_of, opens_sentence
from espnet_ext.slides.terms import RARE
from espnet_ext.slides.vocabulary import plain, words_in
from espnet_ext.text.normalise import HAN
from espnet_ext.text.script import to_script

# In natural logarithms of odds, from tools/benchmarks/fit_acceptance.py.
WEIGHTS = Cues(
    distance=-3.16,
    surprise=0.61,
    rarity=1.02,
    share=0.15,
    slide_heard=1.38,
    is_chinese=0.84,
    audio=0.29,
    prompted=0.15,
    confirmed=1.28,
)
BASE = -8.92

# Outside Chinese, the changes that only just pass were wrong as often as right on dev, and they are few.
_CAUTION = 0.5
# A like word with another meaning differs in a consonant or two. Once prompted with the term, the model must
# prefer it, and by this much more for each such sound after the first.
_PROMPTED_GAIN_A_SOUND = 3.0
_SURE = 2.0  # a change with these log odds confirms its term
_HOPELESS = -2.0  # before the audio is asked, which seldom adds as much
_MOST_SCORED = 24  # changes to one clip or window
_GARBLED = 9.0  # the surprise of a word that is in no list


def log_odds(cues: Cues) -> float:
    return BASE + sum(map(mul, WEIGHTS, cues))


def shortlist(changes: Iterable[Change]) -> list[Change]:
    """Those that are worth scoring against the audio, the likeliest first."""
    hopeful = (change for change in changes if log_odds(change.cues) > _HOPELESS)
    return sorted(hopeful, key=lambda change: -log_odds(change.cues))[:_MOST_SCORED]


def with_confirmation(transcript: str, changes: Sequence[Change]) -> list[Change]:
    """A rare term is confirmed where the model wrote it by itself, or a sure change puts it, at another place."""
    simplified, words = to_script(transcript, "simplified"), set(map(plain, words_in(transcript)))
    sure: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if log_odds(change.cues) > _SURE:
            sure[letters_of(change.term)].append(change)

    def is_confirmed(change: Change) -> bool:
        term = letters_of(change.term)
        is_written = term in simplified if HAN.search(term) else term in words
        return change.cues.rarity >= RARE and (is_written or not all(map(change.overlaps, sure[term])))

    return [change._replace(cues=change.cues._replace(confirmed=float(is_confirmed(change)))) for change in changes]


def accept(transcript: str, changes: Sequence[Change], threshold: float = 0.0) -> dict[Change, float]:
    """The changes to make, in order, with their log odds above the threshold. No two overlap."""
    alike: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in with_confirmation(transcript, changes):
        alike[letters_of(change.heard), letters_of(change.written)].append(change)
    margins: dict[Change, float] = {}
    for group in alike.values():
        # One mishearing has one verdict throughout. Whisper copies its own spellings, so its first score is the best.
        pool = max if all(change.cues.surprise >= _GARBLED for change in group) else fmean
        margin = pool([_SURE if change.only_recases else log_odds(change.cues) for change in group])
        margin -= threshold + _CAUTION * (not group[0].cues.is_chinese)
        sounds = 0 if group[0].cues.is_chinese else changed_sounds(group[0].heard, group[0].written)
        if sounds and pool([change.cues.prompted for change in group]) < _PROMPTED_GAIN_A_SOUND * (sounds - 1):
            continue
        margins |= dict.fromkeys(group if margin > 0 else (), margin)

    made: dict[Change, float] = {}
    taken: set[int] = set()
    spelling_of: dict[str, str] = {}
    for change in sorted(margins, key=lambda change: (-margins[change], -log_odds(change.cues))):
        if taken.isdisjoint(range(change.start, change.end)):
            taken.update(range(change.start, change.end))
            made[change] = margins[change]
            if not opens_sentence(transcript, change.start):
                spelling_of.setdefault(change.written.casefold(), change.written)

    def spelt_alike(change: Change) -> Change:
        written = spelling_of.get(change.written.casefold(), change.written)
        return change._replace(written=capitalised(written) if opens_sentence(transcript, change.start) else written)

    return {spelt_alike(change): made[change] for change in sorted(made, key=lambda change: change.start)}
