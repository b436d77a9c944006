"""The slides of one set as their files stand now, and what each system is given of them."""

from functools import cache, cached_property
from random import Random

from espnet_ext.errors import UserError
from espnet_ext.slides.boilerplate import without_boilerplate
from espnet_ext.slides.folder import read_slide_folder
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.supplied import SlideTexts, is_supplied, read_supplied
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.searching import Reading
from espnet_ext.systems.whisper.slide_reading import slides_job_of
from espnet_ext.systems.whisper.systems import TEXT_NAMES, System


class SetSlides:
    def __init__(self, experiment: Experiment, name: str) -> None:
        self._recipe, utterances = experiment.recipe, experiment.utterances(name)
        self._speakers = {each.id: each.speaker for each in utterances}
        self._lines_are_terms = self._recipe.scored_terms == "lines"
        self.texts: dict[str, SlideTexts] = {}  # by clip
        self._slide_of: dict[str, str] = {}  # a name that a correction does not change
        read = cache(read_supplied)
        for each in utterances:
            if each.slide and is_supplied(each.slide):
                self.texts[each.id], self._slide_of[each.id] = read(each.slide), str(each.slide)
        if job := slides_job_of(experiment, name):
            if not experiment.jobs.is_done(job):
                raise UserError(f"The slides of {name} have not been read as they are now. Run --stage slides.")
            for key, found in read_slide_folder(experiment.slides(name)).items():
                self.texts[key], self._slide_of[key] = SlideTexts(found.slide, tuple(found.keywords)), found.slide_id
        if not self._lines_are_terms:
            self._drop_footers()

    def _drop_footers(self) -> None:
        """A speaker's slides, in the order of the clips' ids, stand for a deck."""
        decks: dict[str, dict[Slide, list[str]]] = {}
        for key in sorted(self.texts):
            decks.setdefault(self._speakers[key], {}).setdefault(self.texts[key].slide, []).append(key)
        for deck in decks.values():
            for slide, keys in zip(without_boilerplate(list(deck)), deck.values(), strict=True):
                self.texts |= {key: self.texts[key]._replace(slide=slide) for key in keys}

    @cached_property
    def terms(self) -> dict[str, list[str]]:
        """By clip: those of its slide's text."""
        terms_of = cache(lambda slide: Reading(slide=slide, lines_are_terms=self._lines_are_terms).terms())
        return {key: terms_of(texts.slide) for key, texts in self.texts.items()}

    @cached_property
    def _wrong_texts(self) -> dict[str, SlideTexts]:
        """By clip: a slide that its speaker never shows, or else any but its own."""
        shown_in = {slide: key for key, slide in sorted(self._slide_of.items())}
        shown_by: dict[str, set[str]] = {}
        for key, slide in self._slide_of.items():
            shown_by.setdefault(self._speakers[key], set()).add(slide)
        foreign = cache(lambda speaker: [each for each in shown_in if each not in shown_by[speaker]])
        wrong = {}
        for key, own in self._slide_of.items():
            if choices := foreign(self._speakers[key]) or [each for each in shown_in if each != own]:
                place = int(Random(f"{self._recipe.seed} {key}").random() * len(choices))
                wrong[key] = self.texts[shown_in[choices[place]]]
        return wrong

    def why_useless(self, system: System) -> str | None:
        """Its rows would repeat another system's under a misleading name. The reason follows the set's name."""
        if system.texts and not self.texts:
            return "has no slides"
        for kind in system.texts:
            if not any(texts.of(kind) for texts in self.texts.values()):
                return f"has no {TEXT_NAMES[kind]} for any slide"
        return "has only one slide" if system.wrong and not self._wrong_texts else None

    def reading(self, system: System, clip: str) -> Reading:
        texts = (self._wrong_texts if system.wrong else self.texts).get(clip)
        if not (texts and any(map(texts.of, system.texts))):
            return Reading()
        return Reading(
            use=system.use,
            slide=texts.slide if "ocr" in system.texts else Slide(()),
            keywords=tuple(word for kind in system.texts if kind != "ocr" for word in texts.of(kind)),
            lines_are_terms=self._lines_are_terms,
        )
