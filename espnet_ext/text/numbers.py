"""Digits as they are read aloud in Mandarin and English. The numerals are CLDR's, through unicode-rbnf."""

import re
from functools import cache, lru_cache
from typing import Any, Literal

Language = Literal["zh", "en", "other"]

_WHOLE = r"(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?P<decimals>(?:\.[0-9]+)*)"
_CLOCK = r"(?P<hour>[01]?[0-9]|2[0-4]):(?P<minute>[0-5][0-9])(?![0-9])"
# A hyphen is no minus in a name (GPT-4, 歼-20, 碳-14) or in a range, where a number and its unit come before it.
_UNIT = "[^到至和与或是为于加减乘以、。,;:(=]"
_MINUS_IN_CHINESE = (
    rf"(?<![-A-Za-z0-9)歼运直轰苏碳铀碘])(?<![0-9]{_UNIT})(?<![0-9]{_UNIT}{{2}})(?<![0-9]{_UNIT}{{3}})[-−]"
)
_MINUS = r"(?<![-\w%°)])(?<![0-9%] )[-−]"
_DEGREES = r"(?P<degrees> ?°(?: ?(?P<scale>[cf])(?![a-z]))?)"  # NFKC makes ℃ into °C
# A sign's words in Mandarin; in English for one and for several; and the same for its hundredth.
_CURRENCIES = {
    "$": (("美元", "美金"), ("dollar", "dollars"), ("cent", "cents")),
    "£": (("英镑",), ("pound", "pounds"), ("penny", "pence")),
    "€": (("欧元",), ("euro", "euros"), ("cent", "cents")),
    "¥": (("元", "块", "块钱", "日元"), ("yen", "yen"), ("sen", "sen")),
    "₹": (("卢比",), ("rupee", "rupees"), ("paisa", "paise")),
}
_CURRENCY = rf"(?:(?P<currency>[{''.join(_CURRENCIES)}]) ?)?"
_MAGNITUDES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_MAGNITUDE = rf"(?P<magnitude> (?:thousand|[mb]illion|trillion)|{'|'.join(_MAGNITUDES)})\b"
# A symbol's words in Mandarin, and in English for one.
_MEASURES = {
    "km": ("公里 千米", "kilometer kilometre"),
    "m": ("米", "meter metre"),
    "cm": ("厘米 公分", "centimeter centimetre"),
    "mm": ("毫米", "millimeter millimetre"),
    "nm": ("纳米", "nanometer nanometre"),
    "kg": ("公斤 千克", "kilogram kilo"),
    "g": ("克", "gram"),
    "mg": ("毫克", "milligram"),
    "ml": ("毫升", "milliliter millilitre"),
    "ms": ("毫秒", "millisecond"),
    "db": ("分贝", "decibel"),
    "mb": ("兆", "megabyte"),
    "gb": ("", "gigabyte"),
    "tb": ("", "terabyte"),
}
_MEASURE = rf" ?(?P<measure>{'|'.join(_MEASURES)})(?![a-z0-9'’])"
_FRACTION = r"(?<!/)(?P<above>[1-9][0-9]?)/(?P<below>[1-9][0-9]{0,2})(?![0-9/])"
NUMBER: dict[Language, re.Pattern[str]] = {
    "zh": re.compile(
        rf"(?=[-−0-9{''.join(_CURRENCIES)}])(?:"
        r"(?P<year>(?!1000)(?:1[0-9]|2[01])[0-9]{2}(?= ?(?:[-~–—到至、] ?[0-9]{4} ?)?年)|[0-9]0(?= ?后))"
        rf"|{_CLOCK}|(?P<minus>{_MINUS_IN_CHINESE})?"
        rf"(?:{_FRACTION}|{_CURRENCY}{_WHOLE}"
        rf"(?(currency)(?P<magnitude> ?[百千]?[万亿]+)?(?: ?[美欧日]?元)?"
        rf"|(?:(?P<percent> ?%)|{_DEGREES}|{_MEASURE})?)))"
    ),
    "en": re.compile(
        rf"{_CLOCK}|(?P<minus>{_MINUS})?(?:{_FRACTION}|{_CURRENCY}{_WHOLE}(?(currency)(?:{_MAGNITUDE})?|"
        rf"(?:(?P<percent> ?%)|{_DEGREES}|{_MEASURE}|(?P<ordinal>st|nd|rd|th)\b|(?<=0)(?P<decade>'?s)\b)?))"
    ),
    "other": re.compile(r"(?:(?<![-a-z0-9%°)])(?<![0-9%] )[-−])?[0-9]+(?:[.,:/][0-9]+)*°?"),
}
# A longer run without commas is a telephone or serial number.
_MOST_DIGITS = 10
_MOST_DIGITS_WITH_COMMAS = 15
_ENGLISH_YEARS = range(1100, 2100)
# Two numerals in a row are a guess and no number: 三四个 is "three or four".
_FEWEST_DIGITS_SAID_SINGLY = 3
_YEAR_FOLLOWS = re.compile(" ?年")
_DEGREES_FOLLOW = re.compile(" ?(?:摄氏|华氏)?度")
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_MONTH_PRECEDES = re.compile(rf"\b{_MONTH} $")
_MONTH_FOLLOWS = re.compile(rf" (?:of )?{_MONTH}\b")
_RANGE_PRECEDES = re.compile(r"[0-9%] ?[-~–—] ?$")
_WHOLE_PRECEDES = re.compile("[0-9] $")
_LOOK_BACK = 12  # characters, enough for the longest month
_SCALES = {"c": ("摄氏", "celsius"), "f": ("华氏", "fahrenheit")}


def read_aloud(number: re.Match[str], language: Language) -> str:
    """The usual words for one match of ``NUMBER[language]``."""
    return readings(number, language)[0]


def readings(number: re.Match[str], language: Language) -> list[str]:
    """The ways to say one match of ``NUMBER[language]``, the usual one first. Other languages keep their digits."""
    if language == "other":
        return [number[0]]
    found = _in_mandarin(number) if language == "zh" else _in_english(number)
    if _precedes(_RANGE_PRECEDES, number):
        found += [word + each for word in (("到", "至") if language == "zh" else ("to ",)) for each in found]
    return list(dict.fromkeys(found if language == "zh" else (f" {words} " for words in found)))


def _precedes(pattern: re.Pattern[str], number: re.Match[str]) -> bool:
    return bool(pattern.search(number.string, max(number.start() - _LOOK_BACK, 0), number.start()))


def _in_mandarin(number: re.Match[str]) -> list[str]:
    if number["year"]:
        return [_digit_by_digit(number["year"], "zh"), _whole(number["year"], "zh")]
    if number["hour"]:
        minutes = "" if number["minute"] == "00" else _whole(number["minute"], "zh")
        endings = [minutes, f"{minutes}分" if minutes else "整", *["半"] * (number["minute"] == "30")]
        return [f"{_spelt(int(number['hour']), 'zh')}点{ending}" for ending in endings]
    if number["above"]:
        amounts = [f"{_whole(number['below'], 'zh')}分之{_whole(number['above'], 'zh')}"]
    else:
        amounts = [("百分之" if number["percent"] else "") + "点".join(_around_points(number, "zh"))]
        is_long = len(number[0]) >= _FEWEST_DIGITS_SAID_SINGLY
        if number[0].isdigit() and (is_long or _YEAR_FOLLOWS.match(number.string, number.end())):
            amounts.append(_digit_by_digit(number[0], "zh"))
        if re.fullmatch(".百.十|.千.百|.万.千", amounts[0]):  # 一千五 is 1500
            amounts.append(amounts[0][:-1])
    if number["currency"]:
        magnitude = (number["magnitude"] or "").strip()
        amounts = [each + magnitude + name for name in _CURRENCIES[number["currency"]][0] for each in amounts]
    if number["measure"]:
        names = [number["measure"], *_MEASURES[number["measure"]][0].split()]
        amounts = [each + name for name in names for each in amounts]
    if number["minus"]:
        is_temperature = number["scale"] or _DEGREES_FOLLOW.match(number.string, number.end())
        amounts = [sign + each for sign in (("零下", "负") if is_temperature else ("负", "零下")) for each in amounts]
    if number["scale"]:
        scale = _SCALES[number["scale"]][0]
        return [form for each in amounts for form in (f"{each}{scale}度", f"{scale}{each}度", f"{each}度")]
    return [f"{each}度" for each in amounts] if number["degrees"] else amounts


def _in_english(number: re.Match[str]) -> list[str]:
    if number["hour"]:
        return _english_clock(int(number["hour"]), int(number["minute"]))
    if number["above"]:
        amounts = _english_fraction(int(number["above"]), int(number["below"]))
        if _precedes(_WHOLE_PRECEDES, number):
            amounts += [f"and {each}" for each in amounts]
    elif number["currency"]:
        amounts = _english_money(number)
    else:
        amounts = _english_amounts(number)
    plural = "s" * (amounts[0] != "one")
    units = [" percent", " per cent"] if number["percent"] else [""]
    if number["measure"]:
        names = _MEASURES[number["measure"]][1].split()
        units = [f" {number['measure']}", *(f" {name}{ending}" for ending in (plural, "") for name in names)]
    if number["degrees"]:
        units = [f" degree{plural}"]
    if number["scale"]:
        scale = _SCALES[number["scale"]][1]
        units = [f"{units[0]} {scale}", units[0], f" {scale}"]
    signs = ["minus ", "negative "] if number["minus"] else [""]
    return [sign + amount + unit for sign in signs for amount in amounts for unit in units]


def _english_clock(hour: int, minute: int) -> list[str]:
    hours = _spelt(hour, "en")
    if not minute:
        return [f"{hours} o'clock", hours]
    parts = {15: "quarter", 30: "half"}
    side, count, nearest = ("past", minute, hour) if minute <= 30 else ("to", 60 - minute, hour + 1)
    return [
        f"{hours} {'oh ' * (minute < 10)}{_spelt(minute, 'en')}",
        f"{parts.get(count) or _spelt(count, 'en')} {side} {_spelt(nearest % 12 or 12, 'en')}",
    ]


def _english_fraction(above: int, below: int) -> list[str]:
    """The two bare numbers come first, since 24/7 and 9/11 are no fractions."""
    top, bottom = _spelt(above, "en"), _spelt(below, "en")
    parts = [_spelt(below, "en", "spellout-ordinal"), *{2: ["half"], 4: ["quarter"]}.get(below, [])]
    named = [f"{count} {part}{'s' * (above > 1)}" for count in _with_article(top) for part in parts]
    return [f"{top} {bottom}", *named, f"{top} over {bottom}", f"{top} out of {bottom}"]


def _english_money(number: re.Match[str]) -> list[str]:
    _, names, small_names = _CURRENCIES[number["currency"]]
    amounts = _english_amounts(number)
    if magnitude := (number["magnitude"] or "").strip():
        amounts = [f"{each} {_MAGNITUDES.get(magnitude, magnitude)}" for each in amounts]
    # The singular is said before a noun: a five dollar bill.
    plain = [f"{each} {name}" for name in (names[amounts[0] != "one"], names[0]) for each in amounts]
    if magnitude or not re.fullmatch(r"\.[0-9]{2}", number["decimals"]):
        return plain
    wholes, hundredths = _english_whole(number["whole"]), int(number["decimals"][1:])
    large = [f"{each} {names[wholes[0] != 'one']}" for each in wholes]
    count = _spelt(hundredths, "en")
    small = f"{count} {small_names[hundredths != 1]}"
    if not hundredths or wholes[0] == "zero":
        return [*([small] if hundredths else large), *plain]
    in_full = [f"{each} {rest}" for rest in (f"and {small}", small, count) for each in large]
    return [*in_full, *(f"{each} {'oh ' * (hundredths < 10)}{count}" for each in wholes), *plain]


def _english_amounts(number: re.Match[str]) -> list[str]:
    digits = number["whole"]
    is_bare = not any(number.group("minus", "decimals", "currency", "percent", "degrees", "measure"))
    if is_bare and number["ordinal"] and len(digits) <= _MOST_DIGITS:
        return [_spelt(int(digits.replace(",", "")), "en", "spellout-ordinal"), *_english_days(number)]
    amounts = _english_whole(digits)
    if number["decimals"]:
        rest = " point ".join(["", *_around_points(number, "en")[1:]])
        starts = [*amounts, "", "oh", "nought"] if digits == "0" else amounts
        halves = [f"{each} and a half" for each in amounts] if number["decimals"] == ".5" else []
        return [(start + each).strip() for each in (rest, rest.replace("zero", "oh")) for start in starts] + halves
    if is_bare and len(digits) == 4 and int(digits) in _ENGLISH_YEARS:
        amounts.insert(0, _spelt(int(digits), "en", "spellout-numbering-year"))
    if number["decade"]:
        return [re.sub("y$", "ie", amounts[0]) + "s"]
    if number[0].isdigit() and len(digits) >= _FEWEST_DIGITS_SAID_SINGLY:
        singly = _digit_by_digit(digits, "en")
        amounts += [singly, singly.replace("zero", "oh")]
        if len(digits) <= 4 and "0" not in (digits[0], digits[-2]):  # room two fifteen
            amounts.append(f"{_spelt(int(digits[:-2]), 'en')} {_spelt(int(digits[-2:]), 'en')}")
    if number[0] == "1":  # "a" only before a unit: a dollar
        amounts = ["one"]
    return amounts + (_english_days(number) if is_bare else [])


def _english_whole(written: str) -> list[str]:
    forms = [_whole(written, "en")]
    if in_hundreds := re.fullmatch("([1-9]),?([1-9])([0-9]{2})", written):
        hundreds, rest = int(in_hundreds[1] + in_hundreds[2]), int(in_hundreds[3])
        forms.append(f"{_spelt(hundreds, 'en')} hundred" + f" {_spelt(rest, 'en')}" * bool(rest))
    forms += [re.sub(r"(hundred|thousand(?!.* hundred)) (?!thousand|\w+illion)", r"\1 and ", each) for each in forms]
    return [form for each in forms for form in _with_article(each)]


def _with_article(words: str) -> list[str]:
    """One hundred is also a hundred."""
    return [words, re.sub(r"^one(?=$| (?:hundred|thousand|\w+illion))", "a", words)]


def _english_days(number: re.Match[str]) -> list[str]:
    """The readings as a day of the month, if a month stands beside the number."""
    if len(number["whole"]) > 2:
        return []
    day = _spelt(int(number["whole"]), "en", "spellout-ordinal")
    if _precedes(_MONTH_PRECEDES, number):
        return [day, f"the {day}"]
    return [day, f"{day} of", f"the {day} of"] if _MONTH_FOLLOWS.match(number.string, number.end()) else []


def _around_points(number: re.Match[str], language: Language) -> list[str]:
    decimals = number["decimals"].split(".")[1:]
    return [_whole(number["whole"], language), *(_digit_by_digit(digits, language) for digits in decimals)]


def _whole(written: str, language: Language) -> str:
    digits = written.replace(",", "")
    if digits.startswith("0") or len(digits) > (_MOST_DIGITS if digits == written else _MOST_DIGITS_WITH_COMMAS):
        return _digit_by_digit(digits, language)
    return _spelt(int(digits), language)


def _digit_by_digit(digits: str, language: Language) -> str:
    return ("" if language == "zh" else " ").join(_spelt(int(digit), language) for digit in digits)


@lru_cache(maxsize=4096)
def _spelt(value: int, language: Language, rules: str = "spellout-cardinal") -> str:
    return _engine(language).format_number(value, ruleset_names=[rules]).text


@cache
def _engine(language: Language) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)
