"""The slides of one set as their files stand now, and what each system is given of them."""

from functools import cache, cached_property
from random import Random

from pydantic import BaseModel

from espnet_ext.errors import UserError
from espnet_ext.inference.settings import SlideUse
from espnet_ext.slides.clip_slides import read_clip_slides
from espnet_ext.slides.slide import Slide
from espnet_ext.slides.supplied import SlideTexts
from espnet_ext.systems.whisper.experiment import Experiment
from espnet_ext.systems.whisper.slide_reading import slides_job_of
from espnet_ext.systems.whisper.systems import TEXT_NAMES, System


class ShownSlide(BaseModel, frozen=True):
    """What the model is given of a slide. Every system has the same one for a blank slide as for none."""

    use: SlideUse | None = None
    slide: Slide = Slide(())
    keywords: tuple[str, ...] = ()
    lines_are_terms: bool = False

    @property
    def texts(self) -> SlideTexts:
        return SlideTexts(self.slide, self.keywords)


class SetSlides:
    def __init__(self, experiment: Experiment, name: str) -> None:
        self._recipe, utterances = experiment.recipe, experiment.utterances(name)
        self._speakers = {each.id: each.speaker for each in utterances}
        self._lines_are_terms = self._recipe.scored_terms == "lines"
        if (job := slides_job_of(experiment, name)) and not experiment.jobs.is_done(job):
            raise UserError(f"The slides of {name} have not been read as they are now. Run --stage slides.")
        folder = experiment.slides(name) if job else None
        self.texts, self._slide_of = read_clip_slides(utterances, folder, self._lines_are_terms)

    @cached_property
    def terms(self) -> dict[str, list[str]]:
        """By clip: those of its slide's text."""
        return {key: list(texts.only(["ocr"]).terms(self._lines_are_terms)) for key, texts in self.texts.items()}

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

    def shown(self, system: System, clip: str) -> ShownSlide:
        texts = (self._wrong_texts if system.wrong else self.texts).get(clip)
        if not (texts and any(map(texts.of, system.texts))):
            return ShownSlide()
        slide, keywords, _ = texts.only(system.texts)
        return ShownSlide(use=system.use, slide=slide, keywords=keywords, lines_are_terms=self._lines_are_terms)
