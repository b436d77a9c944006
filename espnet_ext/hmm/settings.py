"""The sizes of a model, and the settings of each kind of training."""

from typing import Literal

from pydantic import Field

from espnet_ext.augment.distortion import Distortion
from espnet_ext.config import Settings
from espnet_ext.hmm.features import FeatureSettings, Stream


class StreamSettings(Settings):
    context: int = Field(ge=1, le=20)  # how many steps are spliced on either side
    stride: int = Field(ge=1, le=20)  # and how far apart they are, in 10 ms
    dimensions: int = Field(ge=1, le=200)
    gaussians: int = Field(ge=1, le=100_000)  # at most: each needs 40 frames
    shrinkage: float = Field(default=1e-4, gt=0, le=1)  # of LDA's covariance
    variance_floor: float = Field(default=0.5, gt=0, le=1)  # as a share of the mean variance


class MlSettings(Settings):
    states: int = Field(default=200, ge=1, le=20_000)  # at most; never fewer than three for each phone
    fewest_state_frames: int = Field(default=100, ge=1)
    flat_iterations: int = Field(default=10, ge=1, le=200)
    rounds: int = Field(default=2, ge=1, le=10)  # of alignment, LDA, tree and EM
    iterations: int = Field(default=10, ge=1, le=200)  # of EM in a round
    audio_weight: float = Field(default=0.8, gt=0, lt=1)  # in the posteriors that both streams are trained with
    beam: float = Field(default=200.0, gt=0)


class LatticeSettings(Settings):
    """Of the sum over sentences in MPE's objective."""

    scale: float = Field(default=0.05, gt=0, le=1)  # kappa
    boost: float = Field(default=0.05, ge=0)  # how much a wrong phone at one step raises a path's scaled log weight
    beam: float = Field(default=6.0, gt=0)  # in scaled log weight
    penalty: float = 0.0  # for each word, in scaled log weight


class MpeSettings(LatticeSettings):
    iterations: int = Field(default=4, ge=1, le=50)
    smoothing_frames: float = Field(default=50.0, ge=0)  # I-smoothing's tau
    smoothing_to: Literal["ml", "previous"] = "previous"  # the maximum-likelihood estimate, or the last iteration's
    damping: float = Field(default=2.0, gt=0)  # extended Baum-Welch's E


class FmpeSettings(LatticeSettings):
    iterations: int = Field(default=4, ge=1, le=50)
    regions: int = Field(default=32, ge=1, le=512)
    rate: float = Field(default=0.05, gt=0)


class ByCriterion[Kind: LatticeSettings](Settings):
    audio: Kind
    video: Kind
    joint: Kind  # also for video given the audio model

    def of(self, criterion: str) -> Kind:
        return {"audio": self.audio, "video": self.video}.get(criterion, self.joint)


class TrainSettings(Settings):
    features: FeatureSettings = FeatureSettings()
    # Each makes a copy of every training clip. Without them, silence knows only quiet, and babble is taken for words.
    noisy_copies: tuple[Distortion, ...] = (
        Distortion(streams="audio", audio_kinds=("babble",), snr_db=(15, 10, 5, 0)),
    )
    audio: StreamSettings = StreamSettings(context=4, stride=1, dimensions=60, gaussians=1000)
    video: StreamSettings = StreamSettings(context=3, stride=4, dimensions=30, gaussians=1000)
    ml: MlSettings = MlSettings()
    audio_weight: float = Field(default=0.8, gt=0, lt=1)  # in the joint objective
    rivals: Literal["loop", "unigram", "bigram"] = "loop"  # the grammar of the lattices
    mpe: ByCriterion[MpeSettings] = ByCriterion(
        audio=MpeSettings(), video=MpeSettings(scale=0.02), joint=MpeSettings(scale=0.04)
    )
    fmpe: ByCriterion[FmpeSettings] = ByCriterion(
        audio=FmpeSettings(), video=FmpeSettings(scale=0.02), joint=FmpeSettings(scale=0.04)
    )

    def of(self, stream: Stream) -> StreamSettings:
        return self.audio if stream == "audio" else self.video
