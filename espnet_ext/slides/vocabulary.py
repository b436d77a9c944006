"""What kind of word a spelling is in a language: a function word, a numeral, an ordinary word or an unknown one."""

import math
import re
from collections.abc import Mapping
from functools import cache, lru_cache

from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

from espnet_ext.text.normalise import HAN, normalise

# On the Zipf scale: the decimal logarithm of a word's count in a billion words.
ZIPF_OF_ALL = 9
FUNCTION_WORD = 5.6  # "about" and "never" are above it
ORDINARY = 2.5  # "inductance" is just below it
UNLISTED = 0.0  # the lists end at 1, or at 3 in the smaller languages

_WORD = re.compile(rf"(?:(?!{HAN.pattern})[^\W\d_])+(?:['’][^\W\d_]+)?")
_NEGATION = re.compile(
    r"no|not|nor|never|none|neither|nothing|nobody|nowhere|without|cannot|\w+n't|non|[不没沒无無非未否勿]"
)
_HAN_NUMERALS = "零〇一二两三四五六七八九十百千万亿兩萬億"
_COUNTED = (*range(21), *range(30, 100, 10), 100, 1000, 10**6, 10**9)
# Whisper's codes, where wordfreq has another.
_WORDFREQ_CODES = {"no": "nb", "nn": "nb", "tl": "fil", "hr": "sh", "sr": "sh", "bs": "sh"}
_HAN_LANGUAGES = ("zh", "yue")  # their Latin words are English
_NO_WHOLE_WORDS = ("ja", "ko")  # wordfreq counts their morphemes


@cache
def _shares(language: str) -> Mapping[str, float]:
    import wordfreq

    code = _WORDFREQ_CODES.get(language, language)
    listed = code in wordfreq.available_languages() and code not in (*_HAN_LANGUAGES, *_NO_WHOLE_WORDS)
    return wordfreq.get_frequency_dict(code) if listed else {}


@lru_cache(maxsize=1 << 14)
def plain(word: str) -> str:
    return normalise(word).replace("’", "'").casefold()


def words_in(text: str) -> list[str]:
    """Those that are neither Chinese nor digits."""
    return _WORD.findall(text)


@lru_cache(maxsize=1 << 14)
def zipf(word: str, language: str) -> float:
    """Of a word that is not Chinese. Talks in any language borrow English words."""
    spellings = plain(word), plain(word).removesuffix("'s")
    share = max(_shares(each).get(spelling, 0.0) for each in (language, "en") for spelling in spellings)
    return math.log10(share) + ZIPF_OF_ALL if share else UNLISTED


def can_judge(text: str, language: str) -> bool:
    """Without a list of the language's words, none can be told from a garbled one."""
    if HAN.search(text):
        return language in _HAN_LANGUAGES
    return bool(_shares(language)) or (language in (*_HAN_LANGUAGES, *_NO_WHOLE_WORDS) and text.isascii())


def is_known(text: str, language: str) -> bool:
    """Each of its words that is not Chinese is in the language's list."""
    return all(zipf(word, language) > UNLISTED for word in words_in(text))


@lru_cache(maxsize=1 << 12)
def is_near_ordinary_word(word: str, language: str) -> bool:
    """One letter more, less or other, or two swapped, would make it one."""
    return bool(extractOne(plain(word), _ordinary_words(language), scorer=OSA.distance, score_cutoff=1))


@cache
def _ordinary_words(language: str) -> list[str]:
    least = 10 ** (ORDINARY - ZIPF_OF_ALL)
    return [word for each in {language, "en"} for word, share in _shares(each).items() if share >= least]


def is_negation(word: str) -> bool:
    """In English or Chinese. Those of other languages are among their function words."""
    return bool(_NEGATION.fullmatch(plain(word)))


def is_numeral(word: str, language: str) -> bool:
    return word in tuple(_HAN_NUMERALS) or plain(word) in _numerals(language)


@cache
def _numerals(language: str) -> frozenset[str]:
    from unicode_rbnf import RbnfEngine

    code = language if language in RbnfEngine.get_supported_languages() and language not in _HAN_LANGUAGES else "en"
    spelt = (RbnfEngine.for_language(code).format_number(value) for value in _COUNTED)
    return frozenset(word for each in spelt for text in each.text_by_ruleset.values() for word in plain(text).split())
