"""The systems that a run compares, by name: a model, then what it is given of the slide, as ``lips+ocr+keywords``."""

from typing import NamedTuple, Self

from espnet_ext.inference.settings import SlideUse
from espnet_ext.slides.settings import KINDS, Kind

UNTUNED, AUDIO, LIPS, DUAL_LIPS, BLANK_VIDEO, SLIDES, LIPS_SLIDES = (
    "whisper",
    "audio",
    "lips",
    "dual_lips",
    "blank_video",
    "slides",
    "lips_slides",
)
MODELS = {
    UNTUNED: "Whisper as it came",
    AUDIO: "all of Whisper, fine-tuned on the sound",
    LIPS: "gated layers, trained on the lips",
    DUAL_LIPS: "gated layers and the audio encoder read the lips, and the video encoder learns",
    BLANK_VIDEO: "the layers and training of lips, with the video blanked",
    SLIDES: "a trained slide encoder",
    LIPS_SLIDES: "the model of lips, with a trained slide encoder",
}
# The models that each is meant to beat.
_SIMPLER = {
    AUDIO: (UNTUNED,),
    LIPS: (BLANK_VIDEO, AUDIO, UNTUNED),
    DUAL_LIPS: (LIPS, BLANK_VIDEO, AUDIO, UNTUNED),
    BLANK_VIDEO: (AUDIO, UNTUNED),
    SLIDES: (AUDIO, UNTUNED),
    LIPS_SLIDES: (LIPS, SLIDES),
}
TEXT_NAMES = {"ocr": "OCR text", "keywords": "picture keywords", "summary": "summary"}
_USES = {"prompt": "as the prompt", "bias": "for biasing by sound", "encoder": "in the encoder"}
_BIAS, _WRONG = "bias", "wrong"
GRAMMAR = f"one of {', '.join(MODELS)}, then any of {', '.join(f'+{word}' for word in (*KINDS, _BIAS, _WRONG))}"


class System(NamedTuple):
    model: str
    texts: tuple[Kind, ...] = ()
    bias: bool = False
    wrong: bool = False  # the slide is another clip's

    @classmethod
    def named(cls, name: str) -> Self:
        model, *words = name.lower().split("+")
        if model not in MODELS or not set(words) <= {*KINDS, _BIAS, _WRONG}:
            raise ValueError(f"there is no system {name}: write {GRAMMAR}")
        system = cls(model, tuple(kind for kind in KINDS if kind in words), _BIAS in words, _WRONG in words)
        if words and not system.texts:
            raise ValueError(f"{name} must say which text of the slide it gets, as in {model}+ocr+{words[0]}")
        if system.bias and model in (SLIDES, LIPS_SLIDES):
            raise ValueError(f"{name} would leave the slide encoder unused: take +{_BIAS} out")
        return system

    @property
    def name(self) -> str:
        return "+".join([self.model, *self.texts, *[_BIAS] * self.bias, *[_WRONG] * self.wrong])

    @property
    def use(self) -> SlideUse:
        """How the slide's text reaches the model."""
        return "encoder" if self.model in (SLIDES, LIPS_SLIDES) else "bias" if self.bias else "prompt"

    @property
    def summary(self) -> str:
        if not self.texts:
            return MODELS[self.model]
        texts = " and ".join(TEXT_NAMES[kind] for kind in self.texts)
        return f"{self.model}, with {'a wrong' if self.wrong else 'the'} slide's {texts} {_USES[self.use]}"

    def rivals(self) -> list[Self]:
        """Those that differ from it in one thing."""
        if self.wrong:
            return [type(self)(self.model)]
        own = [type(self)(self.model)] * bool(self.texts) + [self._replace(bias=False)] * self.bias
        return own + [self._replace(model=model) for model in _SIMPLER.get(self.model, ())]
