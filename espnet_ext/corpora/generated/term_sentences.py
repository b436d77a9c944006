"""What the spoken_terms corpus says and shows: sentences whose gaps hold random words, and a slide for them.

No set shares a term, the first six letters of one, or a sentence frame with another.
"""

import re
import zlib
from functools import cache
from random import Random
from typing import NamedTuple

SENTENCES = 6  # about 22 s, so that little of Whisper's 30 s is padding
_TERM_SHARE = 0.8  # the other gaps hold ordinary words, so that a gap does not give a term away
_STEM_LETTERS = 6
# Counts in pyspellchecker's English list, which add up to 1.6 billion.
_TERM_COUNT_BELOW = 500
_ORDINARY_COUNTS = range(20_000, 200_000)
_SET_OF_TENTH = ("train",) * 6 + ("dev",) * 2 + ("test",) * 2

_FRAMES = {
    "train": (
        "Today we look at {}, {} and {}.",
        "The {} is often mixed up with {} or {}.",
        "We measured {} in the {} near {}.",
        "{} comes before {}, and {} comes last.",
        "Please compare the {} with a {} {}.",
        "My teacher wrote about {} and {} in {}.",
        "If the {} fails, try {} with {}.",
        "Nobody expected {} to change the {} of {}.",
        "Here you see {} on top of {} and {}.",
        "They call it {}, though {} prefers {}.",
        "A small {} turns {} into {}.",
        "Why does {} matter more than {} for {}?",
        "Last week {} showed us the {} {}.",
        "This table lists {}, then {}, then {}.",
        "Without {} there is no {} and no {}.",
        "Our group found {} inside every {} {}.",
        "Think of {} as a kind of {} for {}.",
        "{} and {} both depend on {}.",
        "The second chapter covers {} from {} to {}.",
        "Some {} are {}, but most are {}.",
        "You can replace {} by {} after {}.",
        "I will skip {} and explain the {} of {}.",
        "When {} meets {}, we get {}.",
        "It was {} that made the {} so {}.",
        "Remember that {} is not {} or {}.",
        "Each {} needs its own {} and some {}.",
        "How would you tell {} from {} in {}?",
        "The old {} had a very {} {}.",
        "Students often forget {} while studying {} and {}.",
        "Between {} and {} lies the {}.",
    ),
    "dev": (
        "Let us begin with {} before {} and {}.",
        "The picture shows a {} beside the {} of {}.",
        "She described {} as {} rather than {}.",
        "{} was discovered long after {} and {}.",
        "Does anyone know how {} affects {} or {}?",
        "We added more {} until the {} became {}.",
        "One example of {} is the {} from {}.",
        "Your homework is about {}, {} and also {}.",
        "Under the {} they kept {} with {}.",
        "Few books mention {} together with {} {}.",
    ),
    "test": (
        "Next I want to discuss {}, {} and {}.",
        "The report blames {} for the {} in {}.",
        "{} is much older than {} or {}.",
        "He spent years on {} before moving to {} {}.",
        "What links the {} to {} and {}?",
        "In practice {} behaves like a {} with {}.",
        "These results suggest that {} causes {} during {}.",
        "Notice how {} follows {} but never {}.",
        "We borrowed the word {} from {} and {}.",
        "Almost every {} contains {} as well as {}.",
        "Their first {} looked {} and rather {}.",
        "To sum up, {} explains {} better than {}.",
        "People who study {} rarely see {} or {}.",
        "Along the {} we noticed {} and a little {}.",
        "Could {} be the reason for this {} {}?",
        "After the break come {}, {} and finally {}.",
    ),
}


class Script(NamedTuple):
    text: str
    slide: list[str]  # the terms of the text and distractors, shuffled


@cache
def vocabulary() -> dict[str, list[str]]:
    """The terms of train, dev and test, and the ordinary words that they share."""
    from spellchecker import SpellChecker

    words: dict[str, list[str]] = {name: [] for name in (*_FRAMES, "ordinary")}
    for word, count in sorted(SpellChecker(language="en").word_frequency.items()):
        if count < _TERM_COUNT_BELOW and re.fullmatch("[a-z]{6,12}", word):
            words[_SET_OF_TENTH[zlib.crc32(word[:_STEM_LETTERS].encode()) % 10]].append(word)
        elif count in _ORDINARY_COUNTS and re.fullmatch("[a-z]{5,}", word):
            words["ordinary"].append(word)
    return words


def write_script(set_name: str, slide_terms: int, random: Random) -> Script:
    """The text does not depend on ``slide_terms``, the size of the slide."""
    terms, ordinary = vocabulary()[set_name], vocabulary()["ordinary"]
    sentences = []
    spoken: dict[str, None] = {}
    for frame in random.sample(_FRAMES[set_name], SENTENCES):
        words = []
        for _ in range(frame.count("{}")):
            is_term = random.random() < _TERM_SHARE
            words.append(random.choice(terms if is_term else ordinary))
            if is_term:
                spoken[words[-1]] = None
        sentence = frame.format(*words)
        sentences.append(sentence[0].upper() + sentence[1:])
    distractors = [term for term in random.sample(terms, slide_terms) if term not in spoken]
    slide = [*spoken, *distractors[: max(0, slide_terms - len(spoken))]]
    random.shuffle(slide)
    return Script(" ".join(sentences), slide)
