"""How a model is decoded. The keys that ESPnet has mean what they mean there."""

from itertools import product
from operator import not_
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from espnet_ext.config import Settings
from espnet_ext.slides.settings import KINDS, Kind, PromptSettings
from espnet_ext.text.script import Script

Share = Annotated[float, Field(ge=0, le=1)]
FAST_MARGIN = 6.0  # in log score: a fast search drops the hypotheses that are further behind the best


SlideUse = Literal["prompt", "bias", "encoder"]


class ScorerSettings(Settings):
    weight: float
    conf: dict[str, Any] = {}  # the arguments of its class, after the tokens


class SearchSettings(Settings):
    """Of vsr1 and avsr1."""

    beam_size: PositiveInt = 10
    ctc_weight: Share = 0.5
    lm_weight: NonNegativeFloat = 0.0
    penalty: float = 0.0  # added for each token, against the short outputs that an LM favours
    maxlenratio: float = 0.0  # 0: stop when no hypothesis can still win; below 0: that many tokens at most
    minlenratio: NonNegativeFloat = 0.0
    greedy_ctc: bool = False  # the best CTC path alone: no beam, decoder or LM
    # The rest are stored only when set, so that a search without them has one fingerprint in every release.
    normalize_length: bool = Field(default=False, exclude_if=not_)  # rank finished hypotheses by their score a token
    reverse_weight: Share = Field(default=0.0, exclude_if=not_)  # the reverse decoder's share of the decoders' score
    most_endings: PositiveInt | None = Field(default=None, exclude_if=not_)  # stop after this many, as fairseq does
    fast: bool = Field(default=False, exclude_if=not_)  # low precision and pruning
    fast_margin: PositiveFloat = Field(default=FAST_MARGIN, exclude_if=lambda margin: margin == FAST_MARGIN)
    scorers: dict[str, ScorerSettings] = Field(default={}, exclude_if=not_)  # plugins, by name


class Sweep(Settings):
    ctc_weight: tuple[Share, ...] = ()
    lm_weight: tuple[NonNegativeFloat, ...] = ()
    penalty: tuple[float, ...] = ()
    reverse_weight: tuple[Share, ...] = ()


class DecodeSettings(SearchSettings):
    tune: Sweep = Sweep()  # further values to try on dev, in every combination
    batch_size: PositiveInt = 8  # utterances searched together

    def candidates(self, has_lm: bool) -> list[SearchSettings]:
        """The configured settings first, so that they win ties. An LM weight of 0 is always among them."""
        base = SearchSettings(**self.model_dump(exclude={"tune", "batch_size"}))
        if self.greedy_ctc:
            return [base.model_copy(update={"ctc_weight": 1.0, "lm_weight": 0.0})]
        values = {key: (getattr(self, key), *further) for key, further in self.tune}
        values["lm_weight"] = (*values["lm_weight"], 0.0) if has_lm else (0.0,)
        return [
            base.model_copy(update=dict(zip(values, combination, strict=True)))
            for combination in dict.fromkeys(product(*values.values()))
        ]


class BiasSettings(Settings):
    threshold: float = 0.0  # log odds that a change must have beyond the usual: higher is more cautious


class WhisperDecoding(Settings):
    """What a recipe's inference config sets for every system."""

    beam_size: PositiveInt = 5
    length_penalty: float = 1.0  # a hypothesis's log-probability is divided by its length to this power
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    prompt: PromptSettings = PromptSettings()
    bias: BiasSettings = BiasSettings()


class WhisperSearch(WhisperDecoding):
    """With what a system's name and its recipe decide."""

    slide_use: SlideUse | None = None  # by default the slide encoder, if there is one, and else biasing
    slide_texts: tuple[Kind, ...] = KINDS
    lines_are_terms: bool = False  # or else terms are found in a slide's text
    wants_slides: bool = True  # False if it did best without them
    script: Script | None = None  # of Chinese
    exact: bool = Field(default=False, exclude_if=not_)  # a talk is read without token merging and pruning
    fast: bool = Field(default=False, exclude_if=not_)  # its speech is merged in a small encoder too
