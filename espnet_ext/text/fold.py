"""The one normaliser for both sides of scoring and for ROVER: texts that are said alike become equal."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

from espnet_ext.text.language import language_of
from espnet_ext.text.normalise import HAN, normalise
from espnet_ext.text.numbers import NUMBER, Language, read_aloud, readings
from espnet_ext.text.script import to_script

_DIGIT = re.compile(r"\d")
_LETTER = rf"(?!{HAN.pattern})[^\W\d_]"
_QUOTATION_MARK = re.compile(rf"'(?:(?<!{_LETTER}')|(?!{_LETTER}))")
# A digit does not say which of its readings was spoken, so the readings count as one.
_SAME_NUMERALS = {"〇": "零", "两": "二", "幺": "一"}
_SAME = {"’": "'", "ʼ": "'"}
_SAID_OR_INSIDE_WORDS = "@#&%'"
_TURKISH_I = re.compile("[ıİ]")  # where these are written, the small letter of I is ı
_BEFORE_A_FRACTION = re.compile("(?<=[0-9])(?=[¼-¾⅐-⅞])")  # NFKC would make 1½ into 11⁄2
_EURO_AFTER = re.compile(r"(?<![a-z0-9.,])([0-9]+(?:[.,][0-9]+)*) ?€(?! ?[0-9])")
_JOINERS = "\u200c\u200d"  # they shape Persian and Indic letters, and are not said


class _SpacesForMarks(dict[int, str]):
    """A table for ``str.translate`` that learns each character when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        is_mark = kind.startswith("P") or kind == "So" or character in "~`|"
        self[code] = _SAME.get(character, " " if is_mark and character not in _SAID_OR_INSIDE_WORDS else character)
        return self[code]


_SPACES_FOR_MARKS = _SpacesForMarks()


def fold(text: str, language: Language | None = None, reference: str = "") -> str:
    """Normalised and without punctuation; Chinese and English with numbers in words and in simplified characters.

    ``language`` is by default the text's own. Beside a Han character, English gives way to Mandarin. A number that
    can be said in several ways is read as in ``reference``, a folded text, if that has one of them.
    """
    prepared, spoken = _prepare(text, language or language_of([text]))
    return _folded(NUMBER[spoken].sub(lambda number: _reading(number, spoken, reference), prepared), spoken)


def folded(table: Mapping[str, str], language: Language) -> dict[str, str]:
    return {key: fold(text, language) for key, text in table.items()}


def fold_sides(
    references: Mapping[str, str], hypotheses: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str], Language]:
    """Both folded, and their language: that of the references, unless those are only digits.

    Only the hypotheses' numbers adapt, so that all systems are scored against the same folded references.
    """
    has_letters = any(character.isalpha() for text in references.values() for character in text)
    language = language_of((references if has_letters else hypotheses).values())
    if language == "other" and any(map(_TURKISH_I.search, [*references.values(), *hypotheses.values()])):
        references, hypotheses = (
            {key: text.replace("I", "ı") for key, text in side.items()} for side in (references, hypotheses)
        )
    said = folded(references, language)
    heard = {}
    for key, text in hypotheses.items():
        reference = said.get(key, "")
        spoken: Language = "zh" if language == "en" and HAN.search(reference) else language
        heard[key] = _with_usual_readings(fold(text, spoken, reference), references.get(key, ""), reference, spoken)
    return said, heard, language


def _reading(number: re.Match[str], language: Language, reference: str) -> str:
    """The reading that the reference has, and of several the one with the same neighbours, then the longest."""
    choices = readings(number, language)
    if len(choices) == 1 or not reference:
        return choices[0]
    before = number.string[max(number.start() - 2, 0) : number.start()].strip()[-1:]
    after = number.string[number.end() : number.end() + 2].strip()[:1]

    def fit(choice: str) -> tuple[int, int]:
        words = _folded(choice, language)
        if words not in reference or not _said_alone(words, language).search(reference):
            return 0, 0
        phrases = (before + choice, choice + after)
        return 1 + sum(_folded(phrase, language) in reference for phrase in phrases), len(words)

    return max(choices, key=fit)


def _with_usual_readings(heard: str, written: str, said: str, language: Language) -> str:
    """Where the reference has digits and the hypothesis another of their readings, that becomes the reference's."""
    if not _DIGIT.search(written):
        return heard
    prepared, spoken = _prepare(written, language)
    for number in NUMBER[spoken].finditer(prepared):
        usual, *others = (_folded(choice, spoken) for choice in readings(number, spoken))
        for other in sorted(others, key=len, reverse=True):
            if usual in other:  # "to five" for the 5 of 3-5
                is_in_its_place = other not in said
            else:
                is_in_its_place = heard.count(usual) < said.count(usual) and other not in said.replace(usual, " ")
            if is_in_its_place and other in heard:
                heard = _said_alone(other, spoken).sub(usual, heard, count=1)
    return heard


def _said_alone(words: str, language: Language) -> re.Pattern[str]:
    """Finds a reading, but not inside a longer Chinese number or English word."""
    joined = "[零一二三四五六七八九十百千]" if language == "zh" else r"\w"
    return re.compile(f"(?!(?<={joined}){joined}){re.escape(words)}(?!(?<={joined}){joined})")


def origins(text: str, language: Language) -> list[range]:
    """For each character of the folded text, those of the normalised text behind it. Neither counts spaces."""
    prepared, spoken = _prepare(text, language)
    pieces: list[str] = []
    sources: list[range] = []
    place = count = 0
    for number in [*NUMBER[spoken].finditer(prepared), None]:
        for character in prepared[place : number.start() if number else None]:
            pieces.append(character)
            sources.append(range(count, count + 1))
            count += character != " "
        if number:
            words, length = read_aloud(number, spoken), len(number[0].replace(" ", ""))
            pieces.append(words)
            sources += [range(count, count + length)] * len(words)
            place, count = number.end(), count + length
    kept = zip(_unpunctuated("".join(pieces), spoken), sources, strict=True)
    return [source for character, source in kept if character != " " for _ in _caseless(character)]


def _prepare(text: str, language: Language) -> tuple[str, Language]:
    # NFKC would make the Chinese comma of 100，200 into one that groups thousands.
    prepared = normalise(_BEFORE_A_FRACTION.sub(" ", text.replace("，", "、"))).replace("⁄", "/")
    if language == "other":
        return prepared, language
    prepared = _EURO_AFTER.sub(r"€\1", prepared)
    return to_script(prepared, "simplified"), "zh" if HAN.search(prepared) else language


def _folded(text: str, language: Language) -> str:
    return " ".join("".join(map(_caseless, _unpunctuated(text, language))).split())


@cache
def _caseless(character: str) -> str:
    """Capitals do not tell ß from ss, nor ς from σ."""
    return "" if character in _JOINERS else unicodedata.normalize("NFKC", character.casefold().lower())


def _unpunctuated(text: str, language: Language) -> str:
    """A space in place of each mark. The apostrophe inside a word stays, as do the marks of a number in digits."""
    spaced = _QUOTATION_MARK.sub(" ", text.translate(_SPACES_FOR_MARKS))
    spaced = spaced.replace("i\u0307", "i" + _JOINERS[0])  # lowering İ leaves its dot behind
    if language != "other":
        for numeral, same in _SAME_NUMERALS.items():
            spaced = spaced.replace(numeral, same)
        return spaced
    characters = list(spaced)
    for number in NUMBER[language].finditer(text):
        characters[number.start() : number.end()] = number[0]
    return "".join(characters)
