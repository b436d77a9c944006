"""Words and how rare they are: Chinese by jieba's dictionary, English by pyspellchecker's counts."""

import math
import re
import warnings
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

from espnet_ext.text.language import english_counts
from espnet_ext.text.normalise import HAN, normalise
from espnet_ext.text.script import to_script

UNKNOWN = 8.0  # rarer than the rarest word of either list

_LETTER_OR_DIGIT = rf"(?:(?!{HAN.pattern})[^\W_]|[\u0300-\u036f])"
# As in GPT-4, Node.js, Bayes', C++ or 1,000km.
WORD = re.compile(rf"{_LETTER_OR_DIGIT}+(?:(?:[-'’._]|(?<=\d),(?=\d{{3}})){_LETTER_OR_DIGIT}+)*(?:\+\+|#)?")
_HAN_RUN_OR_WORD = re.compile(rf"{HAN.pattern}+|{WORD.pattern}")
_LONGEST_RUN = 200  # characters without a mark; jieba's guess at new words takes quadratic time


@cache
def _jieba() -> Any:
    with warnings.catch_warnings(action="ignore"):  # of old escapes and of pkg_resources
        import jieba

        tokenizer = jieba.Tokenizer()
        # Its own start would load, with marshal, whatever lies under a fixed name in the shared temporary folder.
        tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def words_of(text: str) -> list[str]:
    """The words as the text spells them, without spaces and marks. Chinese names are guessed."""
    words = []
    for run in _HAN_RUN_OR_WORD.findall(text):
        if not HAN.match(run):
            words.append(run)
            continue
        for start in range(0, len(run), _LONGEST_RUN):
            part = run[start : start + _LONGEST_RUN]
            lengths = map(len, _jieba().cut(to_script(part, "simplified")))
            words += [part[begin:end] for begin, end in pairwise(accumulate(lengths, initial=0))]
    return words


@lru_cache(maxsize=1 << 16)
def rarity(term: str) -> float:
    """Minus the decimal logarithm of the term's share of running words: under 3 for 我们, ``UNKNOWN`` at most.

    The words of a phrase count as independent.
    """
    term = to_script(normalise(term), "simplified").replace("’", "'")
    if HAN.match(term) and _jieba().FREQ.get(term):
        return _of_word(term)
    return min(UNKNOWN, sum(_of_word(part) for word in words_of(term) for part in word.split("-")))


def is_in_dictionary(chinese_word: str) -> bool:
    return bool(_jieba().FREQ.get(to_script(chinese_word, "simplified")))


def _of_word(word: str) -> float:
    if HAN.match(word):
        count, total = _jieba().FREQ.get(word), _jieba().total
    else:
        count, total = english_counts()[word] or english_counts()[word.removesuffix("'s")], english_counts().total_words
    return min(UNKNOWN, math.log10(total / count)) if count else UNKNOWN
