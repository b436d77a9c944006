"""What stands on slides but is not spoken of: headers, footers, page numbers, addresses, credits and references."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from espnet_ext.slides.slide import Slide
from espnet_ext.text.normalise import HAN, normalise

_LINES_AT_HEAD, _LINES_AT_FOOT = 2, 4  # where a header or footer can be, the title apart
_LEAST_REPEATS = 3
_LONGEST_JUDGED = 500  # characters; a longer line is a paragraph, of which the start shows the kind

_PAGE_NUMBER = re.compile(r"(?:page|slide|p\.?|第)? ?\d+ ?页?(?: ?(?:/|of|,)? ?共? ?\d+ ?页?)?")
_CAPITALISED = r"[A-ZÀ-ÖØ-ÞČŁŠŽ][^\W\d_]{0,30}(?:[-'’][^\W\d_]{1,30})?"
_PERSON = re.compile(rf"(?:{_CAPITALISED}[.,]{{0,2}} ){{1,4}}{_CAPITALISED}|{HAN.pattern}{{2,4}}")
_YEAR = r"(?<![\d.$])(?:1[89]|20)\d\d[a-d]?(?![\dA-Za-z%])"
_ET_AL = r"\bet\.? ?al\b\.?"

_ONLINE_ADDRESS = re.compile(
    r"(?:(?:https?|ftp) ?: ?//|www\.)[!-~∼]+"
    r"|(?:\{[\w.,| +-]{1,200}\}|(?<![\w.+-])[\w.+-]+)@[\w-]+\.[a-z.-]+"
    # Without a path, Amazon.com and ClinicalTrials.gov are names that people say.
    r"|(?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|ly|be|co|ai|cn|de|uk|fr|eu)/[!-~]*"
    r"|(?<![\w.-])(?:[\w-]+\.){2,}(?:com|org|net|edu|gov|io|cn|de|uk|fr|eu)\b"
    r"|(?:\bdoi:? ?)?\b10\.\d{4,9}/[!-~]+|\b(?:arxiv|pmid|pmcid|isbn|issn):? ?(?:pmc)?\d[\d.vx-]{5,}",
    re.ASCII | re.IGNORECASE,
)
_POSTAL_ADDRESS = re.compile(
    rf"\b\d{{1,5}},? (?:{_CAPITALISED}\.? ){{1,4}}(?:Street|Avenue|Road|Boulevard|Drive|Lane|St|Ave|Rd|Blvd)(?:[.,]|$)"
    r"|[a-z], ?[A-Z]{2},? \d{5}\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}(?:,|$)|\bP\.? ?O\.? Box \d"
    r"|(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.) \d|[市区县]\w{1,12}[路街道]\d+号|邮编"
    r"|(?i:\b(?:tel|phone|fax)|电话|传真)[.:： ]{1,3}[+(]?\d[\d ()-]{6}"
)
_CREDIT = re.compile(
    r"©|\bcopyright (?:\(c\) )?\d{4}|all rights reserved|\bcourtesy of\b|(?:used|reprinted|reproduced) with permission"
    r"|^(?:image|photo|figure|picture)s? (?:credits?|source)s? ?:|^(?:image|photo)s? (?:is|are) in the public domain"
    r"|版权所有|(?:图片|数据|资料)来源 ?[:：]",
    re.IGNORECASE,
)
_SOURCE = re.compile(r"(?:sources?|credits?|来源) ?[:：]|(?:adapted|modified|reproduced) from\b", re.IGNORECASE)
_LICENCE = re.compile(r"licen[cs]e|creative commons|reserved|permission|this content|more information", re.IGNORECASE)
_REFERENCE_HEADING = re.compile(
    r"(?:\d+ )?(?:(?:selected|key|main) )?(?:references?|bibliography|works cited|literature cited|further reading"
    r"|(?:image|photo) credits|(?:主要)?参考(?:文献|资料))(?: (?:\d+|[ivx]+|cont\S*))*"
)
# Each kind can stand in what a speaker says. Together they mark an entry of a bibliography.
_SIGNS_OF_REFERENCE = [
    re.compile(sign)
    for sign in (
        _YEAR,
        rf"{_ET_AL}|[,，] ?等[.．,，]",
        rf"{_CAPITALISED},? (?:[A-Z]\.[ -]?){{1,3}}(?:[,;(]|and |& )|[a-z], [A-Z]\. "
        r"|(?:^|, |and |\] )[A-Z]\. ?[A-Z][a-z]"
        rf"|^(?:{_CAPITALISED}(?: [A-Z]{{1,2}})?, ){{1,12}}{_CAPITALISED}(?: [A-Z]{{1,2}})?\. ",
        r"\b(?:pp?|[Vv]ol|[Nn]o)\. ?\d|\d ?\(\d+\) ?[:,]|\d\)? ?: ?\d+[-–]\d|\d, ?\d+[-–]\d+[.,]|\[[JMCD]\]",
        r"\b(?:Journal|Proceedings|Proc\.|Conference|Transactions|Trans\.|Press\b|Tech\. Rep|preprint|arXiv|doi\b)"
        rf"|学报|出版社|, [A-Z][A-Za-z]*[A-Z],? {_YEAR}\.?$",
        r"^\[\d{1,3}\]",
    )
]
_CITATION = re.compile(
    rf"[(\[（](?:see |cf\. |e\.g\.,? )?(?![A-Z]{{2}}){_CAPITALISED}(?:(?: and | & |, ){_CAPITALISED}){{0,4}}"
    rf"(?:,? {_ET_AL}|,? {_YEAR}|, [A-Za-z]+ {_YEAR})[^()\[\]（）]{{0,200}}[)\]）]"
)
# The name stays in "Wu et al. (2020) found", as the speaker will say it.
_AFTER_AUTHOR = re.compile(rf"(?<=\w),? {_ET_AL}(?:,? \(?{_YEAR}\)?)?")
_PROSE = re.compile(r"(?:\b[a-z]+ ){3}[a-z]+")


def without_boilerplate(slides: Sequence[Slide]) -> list[Slide]:
    """The same slides, less what is no part of the talk. A tab stands where something was cut from within a line.

    A user's word list stays whole, and the first slide keeps the names of the talk and of its speakers.
    """
    running = _running_lines([slide for slide in slides if not slide.is_list])
    first = next((slide for slide in slides if slide.lines and not slide.is_list), None)
    return [slide if slide.is_list else _cleaned(slide, running, slide is first) for slide in slides]


def _cleaned(slide: Slide, running: set[str], is_first: bool) -> Slide:
    title, body = slide.lines[: slide.title_lines], slide.lines[slide.title_lines :]
    footers = {line for line in _edge_lines(slide) if _letters(line) in running}
    if is_first:
        footers = {line for line in footers if line != slide.lines[0] and not _PERSON.fullmatch(line)}
    lines = [line for line in body if line not in footers]
    starts = [line[:_LONGEST_JUDGED] for line in lines]
    if _is_reference_heading(slide.title or "".join(lines[:1])) and any(map(_reference_signs, starts)):
        return Slide(())
    unspoken = _credits(starts) | (set() if is_first else _references(starts))
    lines = [line for place, line in enumerate(lines) if place not in unspoken]
    kept_title, kept_body = ([rest for line in part if (rest := _spoken_part(line))] for part in (title, lines))
    return replace(slide, lines=(*kept_title, *kept_body), title_lines=len(kept_title))


def _running_lines(slides: Sequence[Slide]) -> set[str]:
    """The letters of the lines that stand at the head or foot of half the slides, whatever number they carry."""
    # A page that the next one only adds to is a step of one slide, and does not count as a repeat.
    shapes = [set(map(_letters, slide.lines)) for slide in slides]
    finished = [
        slide
        for slide, own, following in zip(slides, shapes, [*shapes[1:], set()], strict=False)
        if not own <= following
    ]
    repeats = Counter(line for slide in finished for line in set(map(_letters, _edge_lines(slide))))
    return {line for line, count in repeats.items() if line and count >= max(_LEAST_REPEATS, len(finished) / 2)}


def _edge_lines(slide: Slide) -> list[str]:
    body = [line for line in slide.lines[slide.title_lines :] if _letters(line)]
    return body[:_LINES_AT_HEAD] + body[-_LINES_AT_FOOT:]


def _letters(line: str) -> str:
    return "".join(filter(str.isalpha, normalise(line)))


def _credits(lines: list[str]) -> set[int]:
    """The places of copyright notes and of pictures' sources, with the lines that they run on to."""
    places: set[int] = set()
    for place, line in enumerate(lines):
        # Higher up, "Source: English" is what the slide is about.
        names_source = _SOURCE.match(line) and (place >= len(lines) - 2 or _reference_signs(line))
        if _CREDIT.search(line) or names_source or (place - 1 in places and _LICENCE.search(line)):
            places.add(place)
    return places


def _references(lines: list[str]) -> set[int]:
    """The places of a bibliography's entries. One that wraps has its signs on two or three lines."""
    signs = [_reference_signs(line) for line in lines]
    places = {place for place, line in enumerate(lines) if signs[place] >= 2 and not _cites_in_a_sentence(line)}
    for step, order in ((1, range(len(lines))), (-1, reversed(range(len(lines))))):
        for place in order:
            if place - step in places and (_is_reference_heading(lines[place]) or _runs_on(lines[place], signs[place])):
                places.add(place)
    return places


def _runs_on(line: str, signs: int) -> bool:
    return signs > 0 and not _cites_in_a_sentence(line)


def _reference_signs(line: str) -> int:
    line = _CITATION.sub("", line)
    return sum(bool(sign.search(line)) for sign in _SIGNS_OF_REFERENCE)


def _cites_in_a_sentence(line: str) -> bool:
    """As "In 2019, Wu et al. showed that" does, which has no signs but the year and the "et al"."""
    return bool(_PROSE.search(line)) and not any(sign.search(line) for sign in _SIGNS_OF_REFERENCE[2:])


def _is_reference_heading(line: str) -> bool:
    return bool(_REFERENCE_HEADING.fullmatch(normalise(line[:_LONGEST_JUDGED])))


def _spoken_part(line: str) -> str:
    if _PAGE_NUMBER.fullmatch(normalise(line)) or _POSTAL_ADDRESS.search(line[:_LONGEST_JUDGED]):
        return ""
    rest = line
    for unspoken in (_ONLINE_ADDRESS, _CITATION, _AFTER_AUTHOR):
        rest = unspoken.sub("\t", rest)
    return rest.strip() if rest == line or any(map(str.isalnum, rest)) else ""
