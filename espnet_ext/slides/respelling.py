"""Whether a term in place of some words would only respell them, and how it would be written there.

These rules hold whatever the weights are, and whatever the audio seems to say.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from os.path import commonprefix

from rapidfuzz.distance import OSA, Levenshtein

from espnet_ext.slides.rarity import is_in_dictionary, words_of
from espnet_ext.slides.sounds import Unit, key_of, units_of
from espnet_ext.slides.vocabulary import (
    FUNCTION_WORD,
    ORDINARY,
    is_known,
    is_near_ordinary_word,
    is_negation,
    is_numeral,
    plain,
    words_in,
    zipf,
)
from espnet_ext.text.normalise import HAN
from espnet_ext.text.script import Script, to_script

# In letters.
_LONGEST_ACRONYM = 5
_LONGEST_ENDING = 3
_SHORTEST_STEM = 4
_TWO_SLIPS_FROM, _TWO_SLIPS_IN_A_WORD_FROM = 12, 6
_SHORTEST_HAN_TYPO = 3

_DIGITS = re.compile(r"\d+(?:[.,:/]\d+)*")
_SENTENCE_END = re.compile(r"(?:^|(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)(?<!\bProf)[.?!])\s*$")
# The model spells a rare word after its likeliest prefix too readily for the audio to settle hyper- against hypo-.
_PREFIX = re.compile(
    "hyper|hypo|inter|intra|micro|macro|sub|super|supra|over|under|pre|post|endo|exo|homo|hetero|mono|poly|"
    "femto|pico|nano|milli|kilo|mega|giga|tera|peta"
)
_ENGLISH_ENDING = re.compile(r"(?:at)?(?:e[sdr]?|ers|ings?|ions?|ors?|s)$")


@lru_cache(maxsize=1 << 14)
def letters_of(text: str) -> str:
    """With digits, in one case and one script."""
    return "".join(filter(str.isalnum, to_script(plain(text), "simplified")))


def has_own_case(text: str) -> bool:
    """Capitals that no heading or sentence would have put there, as in PyTorch or caDSR."""
    return any(not (word.islower() or word.isupper() or word[1:].islower()) for word in words_in(text) if word[1:])


def opens_sentence(transcript: str, place: int) -> bool:
    return transcript[place].isupper() and bool(_SENTENCE_END.search(transcript[max(0, place - 8) : place]))


def capitalised(written: str) -> str:
    return written[0].upper() + written[1:] if written.islower() else written


def spellings(term: str, heard: str, script: Script, language: str) -> list[str]:
    """How the term may be written in place of what was heard. Its capitals may be only those of a heading."""
    term = to_script(term, script)
    forms = [term, term.lower()] if term.istitle() else [term]
    if term.isupper() and max(map(len, words_in(term)), default=0) > _LONGEST_ACRONYM:
        forms += [term.title(), term.lower()]
    # The model hears an English plural or possessive well, even on a word that it cannot spell.
    ending = re.search(r"['’]?s$", heard)
    if language != "en":
        return forms
    if ending and re.search("[a-rtuvwy]$", term, re.IGNORECASE) and not term.endswith("ed"):
        forms += [form + ending[0] for form in forms]
    elif not ending and re.search("[^siu'’]s$", term):
        forms += [form[:-1] for form in forms]
    return forms


def only_respells(heard: str, written: str, opens: bool, language: str) -> bool:
    """``opens``: a sentence starts there, so a capital says nothing."""
    if not (_keeps_numbers(heard, written, language) and _same_sounds(heard, written, is_negation)):
        return False
    if HAN.search(heard) and HAN.search(written):
        return letters_of(heard) != letters_of(written) and _syllables_are_alike(heard, written)
    if _adds_or_drops_a_word(heard, written) or _only_drops_accents(heard, written):
        return False
    # The model has heard an acronym letter by letter: NRAS is not the slide's KRAS.
    if any(sum(map(str.isupper, word)) > 1 for word in words_in(heard)) and changed_sounds(heard, written):
        return False
    before, after = (Counter(map(plain, words_in(text))) for text in (heard, written))
    known, is_name = is_known(heard, language), any(map(str.isupper, heard[opens:]))
    # A garbled word can take in its neighbour: "a lopetia" is alopecia, but "date of birth" is not DateOfBirth.
    is_ordinary = all(zipf(word, language) >= ORDINARY for word in before)
    changed = (after - before) + (before - after) if is_ordinary else after - before
    if any(zipf(word, language) >= FUNCTION_WORD for word in changed):
        return False
    if heard.casefold() == written.casefold():
        is_acronym = _is_acronym(written) and not known
        return (has_own_case(written) or is_acronym) and not (has_own_case(heard) or is_ordinary and not is_name)
    if letters_of(heard) == letters_of(written):
        if is_ordinary and heard.islower():  # "data loader" may well not mean DataLoader
            return False
        return has_own_case(written) or not known or not (is_ordinary or is_known(written, language))
    # The model can write either of two words of the language, as hypotension and hypertension: its ear decides.
    if known and before.total() == 1 and not is_name and is_known(written, language) and not _is_acronym(written):
        return False
    word, _, rest = heard.partition(" ")  # "discretize it" is not discretization
    return not _is_other_form(word if rest and zipf(rest, language) >= FUNCTION_WORD else heard, written, language)


def is_typo(written: str, heard: str, language: str) -> bool:
    """An unknown word that is a slip of the finger, or of OCR, from an ordinary one or from known words as heard."""
    if HAN.search(written):
        return _is_han_typo(written, heard)
    if is_known(written, language) or letters_of(heard) == letters_of(written) or _is_acronym(written):
        return False
    slips = 1 + (
        len(written) >= (_TWO_SLIPS_IN_A_WORD_FROM if heard.isalpha() and heard.islower() else _TWO_SLIPS_FROM)
    )
    if is_known(heard, language) and OSA.distance(letters_of(heard), letters_of(written)) <= slips:
        return True
    return len(written) > _LONGEST_ACRONYM and not has_own_case(written) and is_near_ordinary_word(written, language)


def _is_han_typo(written: str, heard: str) -> bool:
    """An input method offers a homophone: 损失涵数 for 损失函数, which is made of whole words."""

    def is_words(text: str) -> bool:
        return all(len(word) > 1 and is_in_dictionary(word) for word in words_of(text))

    one_slip = OSA.distance(letters_of(heard), letters_of(written)) == 1
    return len(written) >= _SHORTEST_HAN_TYPO and one_slip and is_words(heard) and not is_words(written)


def changed_sounds(heard: str, written: str) -> int:
    """Edits between the loose halves of their keys."""
    return Levenshtein.distance(*("".join(unit.loose for unit in units_of(text)) for text in (heard, written)))


def _is_acronym(text: str) -> bool:
    return text.isupper() and len(text) <= _LONGEST_ACRONYM


def _syllables_are_alike(heard: str, written: str) -> bool:
    """Each by itself: 上采样 is not 下采样, however much of the term is the same."""
    ours, theirs = units_of(heard), units_of(written)
    if not all(HAN.match(text[unit.start]) for text, units in ((heard, ours), (written, theirs)) for unit in units):
        return changed_sounds(heard, written) <= 2  # a number or a Latin word is one unit of several syllables
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(Levenshtein.distance(a.loose, b.loose) <= 1 for a, b in pairs)


def _adds_or_drops_a_word(heard: str, written: str) -> bool:
    """The first or last word of the one has no counterpart, if the other is nearer to it without that word."""
    for longer, other in ((units_of(heard), units_of(written)), (units_of(written), units_of(heard))):
        edits = [Levenshtein.distance(key_of(each), key_of(other)) for each in (longer, longer[1:], longer[:-1])]
        if len(longer) > 1 and min(edits[1:]) < edits[0]:
            return True
    return False


def _only_drops_accents(heard: str, written: str) -> bool:
    ours, theirs = (unicodedata.normalize("NFD", letters_of(text)) for text in (heard, written))
    return len(ours) > len(theirs) and "".join(filter(str.isalnum, ours)) == "".join(filter(str.isalnum, theirs))


def _is_other_form(heard: str, written: str, language: str) -> bool:
    """A prefix or an ending makes another word, such as "nonconvex" or "mapped", and the model hears those well."""
    shorter, longer = sorted([letters_of(heard), letters_of(written)], key=len)
    stem, prefixes = len(commonprefix([shorter, longer])), [_PREFIX.match(each) for each in (shorter, longer)]
    if prefixes[0] and prefixes[1] and prefixes[0][0] != prefixes[1][0]:
        return True
    if longer == f"{shorter}s" or (len(shorter) >= _SHORTEST_STEM and longer.endswith(shorter)):
        return True
    if stem < _SHORTEST_STEM:
        return False
    if language == "en" and all(map(_ENGLISH_ENDING.search, (shorter, longer))):
        if _ENGLISH_ENDING.sub("", shorter) == _ENGLISH_ENDING.sub("", longer):
            return True
    elif language != "en" and stem == len(shorter) and len(longer) - stem <= _LONGEST_ENDING:
        return True
    if not is_known(heard, language):
        return is_known(written, language) and stem == len(letters_of(written))
    return len(longer) - stem <= _LONGEST_ENDING and (written.islower() or is_known(written, language))


def _keeps_numbers(heard: str, written: str, language: str) -> bool:
    def is_number(piece: str) -> bool:
        return any(map(str.isdigit, piece)) or is_numeral(piece, language)

    if _same_sounds(heard, written, is_number):
        return True
    if _DIGITS.search(heard + written) or not (HAN.search(heard) and HAN.search(written)):
        return False
    # Chinese spells many names with a numeral, as 三里屯. One may come or go for its sound, but never become another.
    ours, theirs = _units(heard, is_number), _units(written, is_number)
    other_side = key_of(units_of(written if ours else heard))
    return not (ours and theirs) and all(unit.loose in other_side for unit in ours + theirs)


def _same_sounds(heard: str, written: str, is_of_kind: Callable[[str], bool]) -> bool:
    """Whether the words of a kind sound the same in both, as those of "GPT four" and "GPT-4" do."""
    return key_of(_units(heard, is_of_kind)) == key_of(_units(written, is_of_kind))


def _units(text: str, is_of_kind: Callable[[str], bool]) -> list[Unit]:
    return [unit for unit in units_of(text) if is_of_kind(text[unit.start : unit.end])]
