"""AV-HuBERT as a recogniser of audio, video or both, with or without PCD's prompts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch.nn import functional

from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import ClipError, UserError
from espnet_ext.models.lip_reader import LipReader, add_terms
from espnet_ext.models.plugin_losses import Terms
from espnet_ext.models.streams import Streams, pad_batch, prepare
from espnet_ext.nets.avhubert.agreement import video_lags, word_measures
from espnet_ext.nets.avhubert.encoder import AUDIO, VIDEO, AVHubertEncoder
from espnet_ext.nets.avhubert.filterbank import Filterbank
from espnet_ext.nets.avhubert.prompts import Prompts, PromptSettings
from espnet_ext.nets.avhubert.reliability import CHANGE_MEASURES, Estimate, picture_changes
from espnet_ext.nets.avhubert.resnet import AVHubertResNet
from espnet_ext.nets.frontend import frame_mask

Pair = tuple[torch.Tensor, torch.Tensor]  # of the audio and of the video


class ModalityDropout(Settings):
    """The shares of training utterances that lose each stream."""

    audio: float = Field(0.25, ge=0)
    video: float = Field(0.25, ge=0)

    @model_validator(mode="after")
    def _leaves_one(self) -> Self:
        if self.audio + self.video > 1:
            raise ValueError("audio and video may add up to 1 at most")
        return self


class Features(NamedTuple):
    """Both streams of a batch, before fusion."""

    audio: torch.Tensor  # (batch, frames, 104); with audio_blocks, as wide as the video
    video: torch.Tensor  # (batch, frames, the frontend's width)
    present: torch.Tensor  # bool (batch, frames, 2)
    lengths: torch.Tensor
    filterbanks: torch.Tensor  # these two are for the estimator
    picture_changes: torch.Tensor
    reliability: torch.Tensor | None  # the truth, if it is known: (batch, frames, 2)

    def only(self, stream: int) -> "Features":
        """With the other stream missing. ``stream`` is ``AUDIO`` or ``VIDEO``."""
        kept = torch.arange(2, device=self.present.device) == stream
        reliability = None if self.reliability is None else self.reliability * kept
        return self._replace(present=self.present & kept, reliability=reliability)

    def with_video_earlier(self, lags: torch.Tensor) -> "Features":
        """By ``lags`` (batch,) frames. Where that leaves no picture, video is missing."""
        frames = self.present.size(1)
        wanted = torch.arange(frames, device=lags.device) + lags[:, None]
        found = wanted.clamp(0, frames - 1)
        present = self.present.clone()
        present[..., VIDEO] = (
            present[..., VIDEO].gather(1, found) & (found == wanted) & frame_mask(self.lengths, frames)
        )
        video, changes = (
            each.take_along_dim(found[..., None], dim=1) * present[..., VIDEO, None]
            for each in (self.video, self.picture_changes)
        )
        reliability = self.reliability
        if reliability is not None:
            reliability = torch.stack([reliability[..., AUDIO], reliability[..., VIDEO].gather(1, found)], 2) * present
        return self._replace(video=video, present=present, picture_changes=changes, reliability=reliability)


class Encoded(NamedTuple):
    frames: torch.Tensor  # (frames, width)
    reliability: torch.Tensor | None  # the estimate, if one was made: (frames, 2), audio then video


class AVRecogniser(LipReader):
    """Takes ``LipReader``'s arguments, and these.

    Args:
        modality_dropout: the fields of ``ModalityDropout``.
        prompts: the fields of ``PromptSettings``. With them, all else is frozen but the losses of plugins.
    """

    def __init__(
        self, modality_dropout: dict[str, Any] | None = None, prompts: dict[str, Any] | None = None, **arguments: Any
    ) -> None:
        super().__init__(**{"ctc_weight": 0.0, **arguments})
        if not (isinstance(self.frontend, AVHubertResNet) and isinstance(self.encoder, AVHubertEncoder)):
            raise ValueError("frontend and encoder must be av_hubert, or subclasses of those")
        unused = {part: getattr(self, part) for part in ("specaug", "normalize", "preencoder", "postencoder")} | {
            "audio_tokens": self.audio_tokens,
            "pinyin": self.pinyin_ctc,
            "mirror_average": self.mirror_average,
            "time_jitter_frames": self.clip_input.augmentation.time_jitter_frames,
        }
        for part in filter(unused.get, unused):
            raise ValueError(f"AV-HuBERT has no {part}. Remove it")
        self.filterbank = Filterbank()
        self.modality_dropout = parse_settings(ModalityDropout, modality_dropout or {}, "model_conf.modality_dropout")
        self.prompts: Prompts | None = None
        if prompts is not None:
            for part in set(self.children()) - {self.losses}:
                part.requires_grad_(False)
            settings = parse_settings(PromptSettings, prompts, "model_conf.prompts")
            if "words" in settings.estimator_cues and self.ctc is None:
                raise ValueError("estimator_cues: words needs a CTC layer. Give ctc_weight, or leave that cue out")
            self.prompts = Prompts(settings, self.encoder.shape, self.frontend.output_size())
            self.train()

    def train(self, mode: bool = True) -> Self:
        """A frozen backbone stays in evaluation mode, or its batch norms would go on learning."""
        super().train(mode)
        if self.prompts is not None:
            for part in set(self.children()) - {self.prompts, self.clip_input, self.losses}:
                part.eval()
        return self

    def backbone_state(self) -> dict[str, torch.Tensor]:
        added = ("prompts.", "losses.")
        return {name: tensor for name, tensor in self.state_dict().items() if not name.startswith(added)}

    def parameter_counts(self) -> tuple[int, int]:
        """Those of the backbone, and those that the second phase adds. A plugin's loss serves only training."""
        whole, added, losses = (
            sum(each.numel() for each in part.parameters()) if part else 0 for part in (self, self.prompts, self.losses)
        )
        return whole - added - losses, added

    def forward(  # type: ignore[override]
        self,
        speech: torch.Tensor,
        speech_lengths: torch.Tensor,
        present: torch.Tensor,
        reliability: torch.Tensor,
        text: torch.Tensor,
        text_lengths: torch.Tensor,
        video: torch.Tensor | None = None,
        mean_picture: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor], torch.Tensor]:
        """Takes what ``pad_batch`` gives, and the targets."""
        inside = frame_mask(speech_lengths, present.size(1))
        intact = ((reliability > 0) | ~inside[..., None]).all(dim=1)  # (batch, 2)
        kept = self._draw_kept_streams(intact) if self.training else torch.ones_like(intact)
        # Dropped video is not even computed. Audio costs little, so it always serves the frontends' loss.
        computed = kept.clone()
        computed[:, AUDIO] = True
        features = self._extract(speech, speech_lengths, present & computed[:, None], reliability, video, mean_picture)
        present, reliability = present & kept[:, None], reliability * kept[:, None]
        features = features._replace(present=present)

        terms: Terms = {}
        gains = present
        if self.prompts is not None:
            settings = self.prompts.settings
            if estimate := self._estimate(features):
                errors = functional.binary_cross_entropy_with_logits(estimate.logits, reliability, reduction="none")
                terms["loss_reliability"] = settings.reliability_weight, (errors * present).sum() / len(errors)
                told = torch.rand(len(errors), 1, 1, device=errors.device) < settings.oracle_share * self.training
                # Detached: the estimate is to mean reliability, not whatever else would lower the loss.
                reliability = torch.where(told, reliability, estimate.logits.detach().sigmoid() * present)
            gains = self.prompts.gains(reliability, present, estimate)
            if self.prompts.worth and settings.gate_cost:
                # The backbone has learnt the training clips, and reads them from either stream. Without a cost, the
                # gate would shut out noisy sound for nothing, and new clips would miss it.
                terms["loss_gate"] = settings.gate_cost, ((1 - gains) * present).sum() / len(gains)
            if (contrast := self.prompts.contrast()) is not None:
                terms["loss_contrast"] = settings.contrast_weight, contrast

        encoded = self._encode_prompted(features, reliability, gains)
        loss, stats, weight, plugin_terms = self.recognition_loss(encoded, speech_lengths, text, text_lengths)
        stats["loss_recognition"] = loss.detach()
        if (frontend_loss := self._frontend_loss(features, intact & computed, text, text_lengths)) is not None:
            loss = (1 - self.frontend_ctc_weight) * loss
            terms["loss_frontend_ctc"] = self.frontend_ctc_weight, frontend_loss
        return *add_terms(loss, stats, terms | plugin_terms), weight

    def _frontend_loss(
        self, features: Features, usable: torch.Tensor, text: torch.Tensor, text_lengths: torch.Tensor
    ) -> torch.Tensor | None:
        """CTC straight on the streams that are true in ``usable`` (batch, 2). Sharing one layer makes them alike."""
        if self.frontend_ctc is None or self.prompts is not None:
            return None
        streams = {VIDEO: features.video} | ({AUDIO: features.audio} if self.encoder.audio_context else {})
        which, rows = usable[:, list(streams)].T.nonzero(as_tuple=True)
        if not len(rows):
            return features.audio.new_zeros(())  # every rank must report the same measures
        chosen = torch.stack([each.float() for each in streams.values()])[which, rows]
        return self.frontend_ctc(chosen, features.lengths[rows], text[rows], text_lengths[rows])

    def _draw_kept_streams(self, intact: torch.Tensor) -> torch.Tensor:
        """bool (batch, 2). A stream is dropped only where the other is intact, so the words are always there."""
        draw = torch.rand(len(intact), device=intact.device)
        dropped = torch.stack([draw < self.modality_dropout.audio, draw >= 1 - self.modality_dropout.video], dim=1)
        return ~(dropped & intact.flip(1))

    def _extract(
        self,
        speech: torch.Tensor,
        speech_lengths: torch.Tensor,
        present: torch.Tensor,
        reliability: torch.Tensor,
        video: torch.Tensor | None = None,
        mean_picture: torch.Tensor | None = None,
    ) -> Features:
        heard = filterbanks = self.filterbank(speech, speech_lengths)
        if self.encoder.audio_context is not None:
            heard = self.encoder.audio_context(filterbanks, present[..., AUDIO])
        seen = speech.new_zeros(*present.shape[:2], self.frontend.output_size())
        changes = speech.new_zeros(*present.shape[:2], CHANGE_MEASURES)
        if video is not None:
            pictures = self.clip_input(video, speech_lengths, mean_picture)
            seen, _ = self.frontend(pictures, speech_lengths, present[..., VIDEO])
            if self.prompts or not self.training:  # a backbone's features may serve its prompts, but not its training
                changes = picture_changes(video, present[..., VIDEO])
        elif self.frontend.must_run:
            nothing = speech.new_zeros(*present.shape[:2], *self.frontend.picture_shape)
            seen, _ = self.frontend(nothing, speech_lengths, present[..., VIDEO])
        return Features(heard, seen, present, speech_lengths, filterbanks, changes, reliability)

    def _estimate(self, features: Features, alone: Pair | None = None) -> Estimate | None:
        if self.prompts is None or self.prompts.estimator is None:
            return None
        _, video, present, lengths, filterbanks, changes, _ = features
        alone, words = alone or self._encode_apart(features), None
        if "words" in self.prompts.settings.estimator_cues:
            words = word_measures(*self._posteriors(alone), present)
        return self.prompts.estimator(filterbanks, video, changes, *alone, present, lengths, words)

    def _encode_apart(self, features: Features) -> Pair:
        """The backbone's encodings of the audio alone and of the video alone."""
        heard, seen = (
            self.encoder(
                self.encoder.fuse(features.audio, features.video, features.only(stream).present), features.lengths
            )[0]
            for stream in (AUDIO, VIDEO)
        )
        return heard, seen

    def _posteriors(self, encoded: Pair) -> Pair:
        heard, seen = (self.ctc.softmax(each).float() for each in encoded)
        return heard, seen

    def _in_step(self, features: Features) -> tuple[Features, Pair | None]:
        """Moves each clip's video to the time of its sound. Also gives the result's encodings apart, if at hand."""
        if self.ctc is None or not features.present.all(dim=2).any():
            return features, None
        alone = self._encode_apart(features)
        lags = video_lags(*self._posteriors(alone), features.present)
        return (features.with_video_earlier(lags), None) if lags.any() else (features, alone)

    def _encode_prompted(
        self, features: Features, reliability: torch.Tensor, gains: torch.Tensor, layer: int | None = None
    ) -> torch.Tensor:
        audio, video, _, lengths, *_ = features
        prompt = self.prompts and self.prompts(reliability, frame_mask(lengths, audio.size(1)))
        return self.encoder(self.encoder.fuse(audio, video, gains), lengths, prompt, layer)[0]

    def encode(self, encoded: torch.Tensor, lengths: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        # ESPnet's losses start here. The encoder has already run, since it takes more than one input.
        return encoded, lengths

    @torch.inference_mode()
    def extract_clips(self, clips: Sequence[Streams]) -> Features:
        """The costly half of ``encode_clips``. A backbone, its prompts and its control can share the result."""
        device = self.filterbank.triangles.device
        batch = pad_batch([prepare(clip) for clip in clips])
        if not batch["present"].flatten(1).any(dim=1).all():
            raise ClipError("The clip has neither sound nor a face.")
        features = self._extract(**{name: value.to(device) for name, value in batch.items()})
        return features._replace(reliability=None) if any(clip.reliability is None for clip in clips) else features

    @torch.inference_mode()
    def encode_extracted(self, features: Features, oracle: bool = False, layer: int | None = None) -> list[Encoded]:
        features, alone = self._in_step(features)
        estimate = self._estimate(features, alone)
        estimated = estimate.logits.sigmoid() * features.present if estimate and not oracle else None
        if oracle:
            if features.reliability is None:
                raise UserError("The oracle needs the true reliability of every clip.")
            reliability = features.reliability
        elif estimated is not None:
            reliability = estimated
        elif self.prompts is None or self.prompts.settings.control:
            reliability = features.present.float()
        else:
            raise UserError(
                "These prompts need the true condition of each clip, since they were trained without an estimator. "
                "Train them with model_conf.prompts.estimator_width."
            )
        gains = self.prompts.gains(reliability, features.present, estimate) if self.prompts else features.present
        encoded = self._encode_prompted(features, reliability, gains, layer)
        return [
            Encoded(encoded[row, :length], None if estimated is None else estimated[row, :length])
            for row, length in enumerate(features.lengths.tolist())
        ]

    def encode_clips(self, clips: Sequence[Streams], oracle: bool = False, layer: int | None = None) -> list[Encoded]:
        """Each clip's result is what it would be alone.

        Args:
            oracle: mix the prompts by the clips' own ``reliability`` instead of the estimate.
            layer: return this layer's output, from 1, instead of the encoder's; 0 is the first one's input.
        """
        return self.encode_extracted(self.extract_clips(clips), oracle, layer)
