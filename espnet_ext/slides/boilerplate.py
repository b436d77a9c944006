"""What stands on slides but is not spoken of: headers, footers, page numbers, addresses, credits and references."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rapidfuzz import fuzz

from espnet_ext.slides.slide import Slide
from espnet_ext.text.normalise import HAN, normalise

_LINES_AT_HEAD, _LINES_AT_FOOT = 2, 4  # where a header or footer can be, the title apart
_LEAST_REPEATS = 3
_ALIKE = 92  # per cent: OCR reads a footer's small print a little differently each time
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
    r"|^(?:image|photo) by\b|\blicen[cs]e: ?CC\b"
    r"|版权所有|(?:图片|数据|资料)来源 ?[:：]",
    re.IGNORECASE,
)
_SOURCE = re.compile(r"(?:sources?|credits?|来源) ?[:：]|(?:adapted|modified|reproduced) from\b", re.IGNORECASE)
_LICENCE = re.compile(r"licen[cs]e|creative commons|reserved|permission|this content|more information", re.IGNORECASE)
_REFERENCE_HEADING = re.compile(
    r"(?:\d+ )?(?:(?:selected|key|main) )?(?:references?|bibliography|works cited|literature cited|further reading"
    r"|(?:image|photo) credits|(?:主要)?参考(?:文献|资料))(?: (?:\d+|[ivx]+|cont\S*))*"
)
# Each kind can stand in what a speaker says, so each has a weight. Together they mark an entry of a bibliography.
_SIGNS_OF_REFERENCE = {
    re.compile(_YEAR): 1,
    re.compile(rf"{_ET_AL}|[,，] ?等[.．,，]"): 1,
    re.compile(rf"\b(?:Conference|Transactions|Press|Tech\. Rep)\b|, [A-Z][A-Za-z]*[A-Z],? {_YEAR}\.?$"): 1,
    re.compile(r"\b(?:Journal of|Proceedings of|Proc\. |Trans\. |preprint|(?i:arxiv:|doi[.:]))|学报|出版社"): 2,
    re.compile(r"\b(?:pp?|[Vv]ol)\. ?\d|\d ?\(\d+(?:-\d)?\) ?[:,]|[\d)] ?: ?\d+[-–]\d+(?![\d:])|\[[JMCD]\]"): 2,
    re.compile(r"^\[\d{1,3}\]"): 2,
    # Authors, as in "Wu, J., & ...", "J. Wu, ...", "Wu, Li. A title" and "Wu et al. A title".
    re.compile(
        rf"{_CAPITALISED},? (?:[A-Z]\.[ -]?){{1,3}}(?:[,;(]|and |& |\d{{4}})|[a-z], [A-Z]\. "
        rf"|(?:^|, |and |\] )(?:[A-Z]\. ?){{1,3}}{_CAPITALISED}(?:[,.]| and | et al)"
        rf"|^(?:{_CAPITALISED}(?: [A-Z]{{1,2}})?, ){{1,12}}{_CAPITALISED}(?: [A-Z]{{1,2}})?(?:\. |, et al)"
        rf"|^(?=\w{{3}}){_CAPITALISED}\. {_CAPITALISED} \w+ \w|{_ET_AL}[,:]? [\"“]?[A-Z][\w-]* [\w-]+ [\w-]+ \w"
    ): 2,
}
_REFERENCE = 3  # the weight from which a line is one
_MOST_PLAIN_LINES = 2  # within an entry that wraps, between two lines with signs

_AUTHORS = rf"(?![A-Z]{{2}}){_CAPITALISED}(?:(?: and | & |, ){_CAPITALISED}){{0,4}}"
_CITATION = re.compile(
    rf"[(\[（](?:see |cf\. |e\.g\.,? )?{_AUTHORS}"
    rf"(?:,? {_ET_AL}|,? {_YEAR}|, [A-Za-z]+ {_YEAR})[^()\[\]（）]{{0,200}}(?:[)\]）]|$)"
)
# The speaker will say the name in "Wu et al. (2020) found", or in a bare "Wu et al.".
_TRAILING_CITATION = re.compile(rf"\b{_CAPITALISED},? {_ET_AL},?(?: [A-Z]\w+,?)? \(?{_YEAR}(?:, {_YEAR})*\)?\.?$")
_AFTER_AUTHOR = re.compile(rf"(?<=\w),? {_ET_AL}(?:,? \(?{_YEAR}\)?)?")


def without_boilerplate(slides: Sequence[Slide]) -> list[Slide]:
    """The same slides, less what is no part of the talk. A tab stands where something was cut from within a line.

    A user's word list stays whole, and the first slide keeps the names of the talk and of its speakers.
    """
    running = _running_lines([slide for slide in slides if not slide.is_list])
    first = next((slide for slide in slides if slide.lines and not slide.is_list), None)
    return [slide if slide.is_list else _cleaned(slide, running, slide is first) for slide in slides]


def _cleaned(slide: Slide, running: set[str], is_first: bool) -> Slide:
    title, body = slide.lines[: slide.title_lines], slide.lines[slide.title_lines :]
    footers = {
        line for line in _edge_lines(slide) if any(fuzz.ratio(_letters(line), each) >= _ALIKE for each in running)
    }
    if is_first:
        footers = {line for line in footers if line != slide.lines[0] and not _PERSON.fullmatch(line)}
    lines = [line for line in body if line and line not in footers]
    if _is_reference_heading(slide.title or "".join(lines[:1])) and any(map(_reference_weight, lines)):
        return Slide(())
    unspoken = _credits(lines) | (set() if is_first else _references(lines))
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
        names_source = _SOURCE.match(line) and (place >= len(lines) - 2 or _reference_weight(line))
        if _CREDIT.search(line) or names_source or (place - 1 in places and _LICENCE.search(line)):
            places.add(place)
    return places


def _references(lines: list[str]) -> set[int]:
    """The places of a bibliography's entries. One that wraps has its signs on two or three lines."""
    weights = list(map(_reference_weight, lines))
    places = {place for place, weight in enumerate(weights) if weight >= _REFERENCE}
    for above, below in pairwise(range(len(lines))):
        runs_on = weights[below] or (lines[above][-1].isalpha() and lines[below][0].islower())
        if above in places and runs_on:
            places.add(below)
    for below, above in pairwise(reversed(range(len(lines)))):
        if below in places and (weights[above] > 1 or _is_reference_heading(lines[above])):
            places.add(above)
    for above, below in pairwise(sorted(places)):
        if below - above <= _MOST_PLAIN_LINES + 1 and weights[below] and lines[above][-1].isalpha():
            places.update(range(above, below))
    return places


def _reference_weight(line: str) -> int:
    if _CREDIT.search(line):
        return 0
    line = _CITATION.sub("", line[:_LONGEST_JUDGED])
    return sum(weight for sign, weight in _SIGNS_OF_REFERENCE.items() if sign.search(line))


def _is_reference_heading(line: str) -> bool:
    return bool(_REFERENCE_HEADING.fullmatch(normalise(line[:_LONGEST_JUDGED])))


def _spoken_part(line: str) -> str:
    if _PAGE_NUMBER.fullmatch(normalise(line)) or _POSTAL_ADDRESS.search(line[:_LONGEST_JUDGED]):
        return ""
    rest = line
    for unspoken in (_ONLINE_ADDRESS, _CITATION, _TRAILING_CITATION, _AFTER_AUTHOR):
        rest = unspoken.sub("\t", rest)
    return rest.strip() if rest == line or any(map(str.isalnum, rest)) else ""
