"""Chinese in one script, by OpenCC. Each character stays in its place, so offsets and times still hold."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, Literal

from espnet_ext.text.normalise import HAN

Script = Literal["simplified", "traditional"]

CHINESE = ("zh", "yue")  # Whisper's codes
WIDE = "\u3001-\u30ff\u3400-\u9fff\uff01-\uff5e\U00020000-\U000323af"  # Han, kana and their punctuation

_HAN_RUN = re.compile(f"{HAN.pattern}+")


@cache
def _converter(direction: str) -> Any:
    from opencc import OpenCC

    return OpenCC(direction)


def to_script(text: str, script: Script) -> str:
    """Traditional is in Taiwan's forms of the characters. Words are not translated."""
    simplified = _HAN_RUN.sub(lambda run: _converter("t2s").convert(run[0]), text)
    if simplified != text and "著" in simplified:
        simplified = _HAN_RUN.sub(lambda run: _with_mainland_zhe(run[0]), simplified)
    if script == "simplified":
        return simplified
    return _HAN_RUN.sub(lambda run: _converter("s2tw").convert(run[0]), simplified)


def _with_mainland_zhe(run: str) -> str:
    """Taiwan writes 著 in both 看着 and 著名. Its table tells them apart, but would spoil other simplified text."""
    by_table = _converter("tw2s").convert(_converter("s2t").convert(run))
    return "".join(theirs if ours == "著" else ours for ours, theirs in zip(run, by_table, strict=True))


def script_of(texts: Iterable[str]) -> Script:
    """The script that needs fewer changes to the texts; simplified in a tie."""
    text = " ".join(texts)

    def changes(script: Script) -> int:
        return sum(before != after for before, after in zip(text, to_script(text, script), strict=True))

    as_simplified = changes("simplified")
    return "traditional" if as_simplified and changes("traditional") < as_simplified else "simplified"


def in_script(text: str, script: Script, terms: Collection[str] = ()) -> str:
    """``terms`` are in that script already, and keep their spelling: the tables would make 干照光电 of 乾照光电."""
    text = to_script(text, script)
    spelt = {changed: term for term in terms if len(term) > 1 and (changed := to_script(term, script)) != term}
    for changed in sorted(spelt, key=len, reverse=True):
        text = text.replace(changed, spelt[changed])
    return text
