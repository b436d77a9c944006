"""Tables III and IV of the Chinese-LiPS paper, from a run that has their eight systems."""

from collections.abc import Iterator, Mapping, Sequence

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.slides.settings import Kind
from espnet_ext.systems.shared.results import Row, table
from espnet_ext.systems.whisper.recipe import Published
from espnet_ext.systems.whisper.systems import AUDIO, BLANK_VIDEO, DUAL_LIPS, LIPS, UNTUNED, System
from espnet_ext.text.normalise import MEASURES

MIXED_RATE = "mixed_error_rate"  # a key of the rows whose unit is han
_TEXTS: tuple[tuple[Kind, ...], ...] = ((), ("ocr",), ("keywords",), ("ocr", "keywords"))
_TABLE_IV = {"1": "speech only", "4": "speech + slides", "5": "speech + lips", "8": "speech + lips + slides"}
_NOT_THE_PAPERS = {
    System(DUAL_LIPS): "5, dual use",
    System(DUAL_LIPS, _TEXTS[-1]): "8, dual use",
    System(AUDIO): "fine-tuned",
    System(BLANK_VIDEO): "control",
}


def _numbered(rows: Mapping[str, Row]) -> dict[str, System]:
    """By the paper's ID, and empty unless all eight are there. Rows 1 to 4 are the untuned Whisper's if it has them."""
    for speech in (UNTUNED, AUDIO):
        eight = [System(model, texts) for model in (speech, LIPS) for texts in _TEXTS]
        if all(each.name in rows for each in eight):
            numbered = {str(number): each for number, each in enumerate(eight, 1)}
            # The paper does not say whether its rows 4 and 8 had the two texts joined or the released summary.
            more = {System(speech, ("summary",)): "4, summary", System(LIPS, ("summary",)): "8, summary"}
            more |= _NOT_THE_PAPERS
            return numbered | {label: each for each, label in more.items() if each.name in rows and each not in eight}
    return {}


def _ticks(system: System) -> Iterator[str]:
    yield "✓"
    yield {LIPS: "✓", DUAL_LIPS: "✓", BLANK_VIDEO: "blank"}.get(system.model, "")
    for kind in ("ocr", "keywords"):
        yield "✓" if kind in system.texts or "summary" in system.texts else ""


def paper_tables(rows: Sequence[Row], measure: str, published: Published | None) -> list[str]:
    """``rows`` are of one set and condition."""
    by_name = {row["system"]: row for row in rows}
    if not (systems := _numbered(by_name)):
        return []
    if published and (published.set, CLEAN) != (rows[0]["set"], rows[0]["condition"]):
        published = None
    third = [
        [label, each.name, *_ticks(each), f"{by_name[each.name]['error_rate']:.2f}"] for label, each in systems.items()
    ]
    fourth = [
        [label, inputs, *(by_name[systems[label].name][key] for key in ("sub", "del", "ins"))]
        for label, inputs in _TABLE_IV.items()
    ]
    third_heading = ["ID", "system", "speech", "lips", "OCR", "keywords", measure]
    fourth_heading = ["ID", "inputs", "substitutions", "deletions", "insertions"]
    length, credit = f"The reference has {rows[0]['ref_len']:,} {MEASURES[rows[0]['unit']][1]}", []
    if published:
        third_heading.append(f"the paper's {measure}")
        fourth_heading.append("the paper's three")
        for line, system in zip(third, systems.values(), strict=True):
            theirs = published.systems.get(system.name)
            line.append(f"{theirs.error_rate:.2f}" if theirs else "")
        for line, label in zip(fourth, _TABLE_IV, strict=True):
            theirs = published.systems.get(systems[label].name)
            line.append(" / ".join(map(str, theirs.errors)) if theirs and theirs.errors else "")
        length += f", and the paper's {published.ref_len:,}" if published.ref_len else ""
        credit = [f"The paper's figures are copied from {published.source}. This run did not measure them.", ""]
    if MIXED_RATE in rows[0]:
        third_heading.append(MEASURES["mixed"][0])
        for line, system in zip(third, systems.values(), strict=True):
            line.append(f"{by_name[system.name][MIXED_RATE]:.2f}")
    return [
        "Each combination of inputs, laid out as Table III of the Chinese-LiPS paper:",
        "",
        *table(third_heading, third),
        f"The kinds of error, as in its Table IV. {length}.",
        "",
        *table(fourth_heading, fourth),
        *credit,
    ]
