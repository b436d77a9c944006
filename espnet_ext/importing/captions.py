"""What was said in a caption, without its markup, its speaker's label and its notes on sounds."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from espnet_ext.text.normalise import HAN, visible

# Only the tags of SubRip and WebVTT: SubRip has no escapes, so any other < is text.
_TAG = re.compile(
    r"<rt>[^<]*|</?(?:ruby|rt|em|strong)>|<[ibusc](?:\.[\w.#-]+)?>"
    r"|</(?:[ibuscv]|font|span|lang)(?:\.[\w.#-]+)?>"
    r"|<(?:font|span)(?: [\w-]+ ?=[^<>]*)?>|<lang [\w-]+>|<(?:\d+:)?\d\d:\d\d\.\d+>|\{\\[^{}]*\}|\{/?[ibu]\}|\{y:\w+\}",
    re.IGNORECASE,
)
_VOICE = re.compile(r"(?:^|(?<=[\s>]))<v(?:\.[\w.-]+)? ([^<>]+)>")
_LINE_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_NEW_SPEAKER = re.compile(r"^(?:>>+|[-–—](?![\d-]))\s*|(?<=[.!?] )(?:>>+|-) ")
_LABEL = re.compile(r"(?P<name>[^\W\d_][^:：!?。，]{0,39}?) ?(?::(?:\s+|$)|：\s*)")
_ROLE = re.compile(
    r"(?:(?:unknown |male |female )?speaker|professor|teacher|instructor|student|audience(?: member)?|man|woman"
    r"|narrator|host|guest|moderator|interviewer|both|all"
    r"|老师|学生|主持人|观众|旁白|嘉宾|男|女|说话人|发言人)[ _#]*\d*",
    re.IGNORECASE,
)
# Words that are said before a colon.
_NO_NAME = re.compile(
    r"(?:note|remember|question|answer|example|step|first|second|third|next|finally|warning|problem|definition|theorem"
    r"|proof|rule|tip|hint|summary|chapter|part|lesson|lecture|number|one|two|three|so|look|listen|again|the|an?)\b.*"
    r"|注意|例如|比如|问题|答案|首先|其次|最后|总之|定义|定理|记住|第.*|.*[说问是]",
    re.IGNORECASE,
)
# The brackets of a[0] and f(x) are attached to a letter.
_NOTE = re.compile(r"(?<![A-Za-z0-9\]])\[[^\[\]]*\]|【[^【】]*】|[♪♫♬]")
_ASIDE = re.compile(r"(?<![A-Za-z0-9])\([^()]*\)|（[^（）]*）|(?<!\S)\*[^*\s][^*]*\*(?!\S)")
_SOUND = re.compile(
    r"\b(?:laugh|chuckl|giggl|applau|clapping|cheer|cough|sigh(?:s|ing)?\b|gasp|groan|sniff|sneez|whisper(?:s|ing)|music\b"
    r"|clear\w* (?:\w+ )?throat|inaudibl|indistinct|unintelligibl|crosstalk|silence|pause|off[- ](?:screen|mic))"
    r"|笑|掌声|鼓掌|音乐|咳嗽|叹气|听不清",
    re.IGNORECASE,
)
_SENTENCE_ENDS = ".!?。！？:："
_MOST_WORDS_IN_A_NOTE = 5
_MOST_WORDS_IN_A_NAME = 3
_SHARE_LABELLED_BY_A_MEETING_APP = 0.8


class Caption(NamedTuple):
    text: str
    speaker: str | None  # if it names one person


def read_captions(raw_texts: Sequence[str]) -> list[Caption]:
    """The cues of one file. They are read together, since a label is known by how the whole file uses it."""
    cues = [_lines(raw) for raw in raw_texts]
    labels = _find_labels(cues)
    captions = []
    for raw, lines in zip(raw_texts, cues, strict=True):
        names, said = {html.unescape(name).strip() for name in _VOICE.findall(raw)}, []
        for line in lines:
            if (label := _LABEL.match(line)) and label["name"] in labels:
                names.add(label["name"])
                line = line[label.end() :]  # noqa: PLW2901
            said.append(line)
        speaker = names.pop() if len(names) == 1 else None
        # "Speaker 1" is someone else in each recording.
        captions.append(Caption(" ".join(" ".join(said).split()), None if _ROLE.fullmatch(speaker or "") else speaker))
    return captions


def _lines(raw: str) -> list[str]:
    """Each starts where a label could stand."""

    def without_tag(tag: re.Match[str]) -> str:
        is_attached = raw[: tag.start()][-1:].isalnum() and len(tag[0]) == len("<T>")
        is_type = is_attached and tag[0][0] == "<" and tag[0].isupper() and f"</{tag[0][1:]}" not in raw  # List<U>
        return tag[0] if is_type else ""

    raw = _LINE_BREAK.sub("\n", _VOICE.sub("", visible(raw))).replace("\\h", " ")
    text = visible(_ENTITY.sub(lambda entity: html.unescape(entity[0]), _TAG.sub(without_tag, raw)))
    text = _ASIDE.sub(_without_sound, _NOTE.sub(" ", text))
    parts = (part for line in text.split("\n") for part in _NEW_SPEAKER.split(line.strip()))
    return [line for part in parts if (line := " ".join(part.split()).lstrip(":： "))]


def _without_sound(aside: re.Match[str]) -> str:
    """Words in parentheses were said if they stand inside a sentence and name no sound."""
    before, after = aside.string[: aside.start()].rstrip(" ->"), aside.string[aside.end() :].strip()
    is_short = len(aside[0].split()) <= _MOST_WORDS_IN_A_NOTE
    is_between_sentences = before[-1:] in f"\n{_SENTENCE_ENDS}" and not after[:1].islower() and aside[0][0] != "*"
    is_note = is_short and (is_between_sentences or _SOUND.search(aside[0]) or after.startswith(":"))
    return " " if is_note or not (before or after) else aside[0]


def _find_labels(cues: Sequence[Sequence[str]]) -> set[str]:
    found = [label for lines in cues for line in lines if (label := _LABEL.match(line))]
    counts = Counter(label["name"] for label in found)
    opening = [label["name"] for lines in cues if lines and (label := _LABEL.match(lines[0]))]
    is_meeting = len(opening) >= _SHARE_LABELLED_BY_A_MEETING_APP * len(cues) and len(set(opening)) < len(opening)
    has_small_letters = any(line != line.upper() for lines in cues for line in lines)
    names = {name for name in counts if _is_name(name)}

    def is_sure(label: re.Match[str]) -> bool:
        name, starts_sentence = label["name"], not label.string[label.end() :][:1].islower()
        stands_out = starts_sentence and (
            (name.isupper() and has_small_letters) or (" " in name and not name.isupper())
        )
        return bool(_ROLE.fullmatch(name)) or (name in names and (counts[name] > 1 or stands_out))

    labels = {label["name"] for label in found if is_sure(label)}
    if is_meeting:  # where people call themselves anything
        labels.update(name for name in opening if not _NO_NAME.fullmatch(name))
    return labels | names if labels else labels


def _is_name(name: str) -> bool:
    if _NO_NAME.fullmatch(name):
        return False
    if HAN.match(name):
        return len(name) <= _MOST_WORDS_IN_A_NAME + 1
    words = name.split()
    return len(words) <= _MOST_WORDS_IN_A_NAME and all(word[0].isupper() or word.isdigit() for word in words)
