"""The slide of each clip of a data folder, as a model is given it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from espnet_ext.datadir.tables import read_table
from espnet_ext.datadir.utterance import Utterance
from espnet_ext.errors import UserError, name_some
from espnet_ext.slides.boilerplate import without_boilerplate
from espnet_ext.slides.folder import FAILED, UTT2SLIDE, read_slide_folder
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.supplied import SlideTexts, is_supplied, read_supplied


def slide_pictures(utterances: Sequence[Utterance]) -> dict[str, Path]:
    """By clip: the slides that did not come as text."""
    return {each.id: each.slide for each in utterances if each.slide and not is_supplied(each.slide)}


def _check_covers(folder: Path, utterances: Sequence[Utterance]) -> None:
    """A clip that was left out would be decoded without its slide, and nobody would know."""
    listed = {key for name in (UTT2SLIDE, FAILED) if (folder / name).exists() for key in read_table(folder / name)}
    ids = [each.id for each in utterances]
    if lacking := [key for key in (ids if listed.isdisjoint(ids) else slide_pictures(utterances)) if key not in listed]:
        raise UserError(
            f"{folder / UTT2SLIDE} lacks {name_some(lacking)}. Read their slides into that folder too, "
            "or add a line with the id alone for a clip that has none."
        )


def read_clip_slides(
    utterances: Sequence[Utterance], folder: Path | None, lines_are_terms: bool
) -> tuple[dict[str, SlideTexts], dict[str, str]]:
    """By clip: its slide's texts, and a name of that slide that no correction changes.

    ``folder`` has what was read from the pictures.
    """
    texts, names, read = dict[str, SlideTexts](), dict[str, str](), cache(read_supplied)
    found = read_slide_folder(folder) if folder else {}
    if folder:
        _check_covers(folder, utterances)
    decks: dict[str, dict[Slide, list[str]]] = {}  # a speaker's slides, in the order of the ids, stand for a deck
    for each in utterances:
        if own := found.get(each.id):
            texts[each.id], names[each.id] = SlideTexts(own.slide, tuple(own.keywords)), own.slide_id
        elif each.slide and is_supplied(each.slide):
            texts[each.id], names[each.id] = read(each.slide), str(each.slide)
        else:
            continue
        decks.setdefault(each.speaker, {}).setdefault(texts[each.id].slide, []).append(each.id)
    for deck in () if lines_are_terms else decks.values():
        for slide, keys in zip(without_boilerplate(list(deck)), deck.values(), strict=True):
            texts |= {key: texts[key]._replace(slide=slide) for key in keys}
    return texts, names
