"""The ESPnet model that trains Whisper, its use of the lips, or its slide encoder."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from pydantic import Field, field_validator
from torch import nn
from torch.nn import functional

from espnet_ext.config import Settings
from espnet_ext.media.clock import SAMPLES_PER_FRAME
from espnet_ext.models.av_recogniser import ModalityDropout
from espnet_ext.models.frozen_outputs import FrozenOutputs
from espnet_ext.models.video_encoder import NO_AUGMENTATION
from espnet_ext.models.whisper_parts import LIPS, LipsBranch, WhisperParts, padded
from espnet_ext.nets.augmentation import Augmentation
from espnet_ext.nets.avhubert.encoder import VIDEO
from espnet_ext.nets.whisper.attention import Memory

NO_TARGET = -1


class WhisperModelSettings(Settings):
    modality_dropout: ModalityDropout = ModalityDropout(audio=0, video=0)
    video_augmentation: Augmentation = NO_AUGMENTATION
    lsm_weight: float = Field(0.0, ge=0, lt=1)
    cpu_bfloat16: bool = False  # mixed precision on a CPU that has the instructions; use_amp is for GPUs

    @field_validator("modality_dropout", mode="before")
    @classmethod
    def _none_unless_named(cls, given: Any) -> Any:
        return {"audio": 0, "video": 0} | given if isinstance(given, dict) else given


class Keys(NamedTuple):
    """Digests of one example's inputs. None marks an input that will not come again."""

    audio: str | None = None
    video: str | None = None
    whole: str | None = None  # of both, and the tokens


class _Inputs(NamedTuple):
    speech: torch.Tensor
    frames: torch.Tensor
    present: torch.Tensor
    video: torch.Tensor | None
    mean_picture: torch.Tensor | None
    text: torch.Tensor

    def of(self, rows: list[int]) -> "_Inputs":
        if len(rows) == len(self.frames):
            return self
        return _Inputs._make(None if tensor is None else tensor[rows] for tensor in self)


def _learns(module: nn.Module | None) -> bool:
    return module is not None and any(parameter.requires_grad for parameter in module.parameters())


def _unpadded(values: torch.Tensor, lengths: torch.Tensor) -> list[torch.Tensor]:
    return [row[:length] for row, length in zip(values, lengths.tolist(), strict=True)]


class WhisperModel(AbsESPnetModel):
    """The parameters of ``parts`` that require a gradient are trained. Only those are in its checkpoints."""

    def __init__(self, parts: WhisperParts, settings: WhisperModelSettings, cache_bytes: float = 0) -> None:
        super().__init__()
        self.parts = parts
        self.settings = settings
        self.frozen_outputs = FrozenOutputs(cache_bytes)
        # Without these instructions, bfloat16 is many times slower than float32.
        self._cpu_bfloat16 = settings.cpu_bfloat16 and torch.cpu._is_avx512_bf16_supported()

    def _frozen_state(self) -> dict[str, torch.Tensor]:
        learning = {name for name, parameter in self.named_parameters() if parameter.requires_grad}
        if _learns(self.parts.slides):
            learning |= {name for name, _ in self.named_buffers() if name.startswith("parts.slides.")}
        return {name: tensor for name, tensor in super().state_dict().items() if name not in learning}

    def state_dict(self) -> dict[str, torch.Tensor]:
        frozen = self._frozen_state()
        return {name: tensor for name, tensor in super().state_dict().items() if name not in frozen}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        return super().load_state_dict(self._frozen_state() | dict(state_dict), strict, assign)

    def collect_feats(self, **batch: torch.Tensor) -> dict[str, torch.Tensor]:
        return {}  # Whisper normalises each clip by itself

    def forward(
        self,
        speech: torch.Tensor,
        speech_lengths: torch.Tensor,
        present: torch.Tensor,
        text: torch.Tensor,
        text_lengths: torch.Tensor,
        targets: torch.Tensor,
        keys: Sequence[Keys],
        video: torch.Tensor | None = None,
        mean_picture: torch.Tensor | None = None,
        slide: torch.Tensor | None = None,
        slide_lengths: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor], torch.Tensor]:
        """Takes what ``pad_batch`` gives, the decoder's input ``text``, and the token that follows each place."""
        inputs = _Inputs(speech, speech_lengths, present, video, mean_picture, text)
        decoder, slides = self.parts.whisper.decoder, self.parts.slides
        counted = targets != NO_TARGET
        with torch.autocast("cpu", torch.bfloat16, enabled=self._cpu_bfloat16 and speech.is_cpu):
            if _learns(self.parts.whisper) or _learns(self.parts.lips):
                hidden = self._hidden(inputs, keys, may_drop=self.training)
            else:
                hidden = self._frozen_hidden(inputs, text_lengths, keys)
            if slides:
                memory = slides.encoder(slide, slide_lengths, decoder.token_embedding.weight)
                likelihoods = slides.encoder.log_likelihood(memory, hidden, decoder.logits(hidden), text, targets)
                loss, stats = -likelihoods.float().sum() / counted.sum(), {}
            else:
                # The output layer is most of a small decoder, so it skips the prompt and the padding.
                logits, wanted = decoder.logits(hidden[counted]), targets[counted]
                loss = functional.cross_entropy(logits.float(), wanted, label_smoothing=self.settings.lsm_weight)
                stats = {"acc": (logits.detach().max(dim=1).indices == wanted).float().mean()}
        if gates := [gate.detach() for name, gate in decoder.named_parameters() if name.endswith("attn_gate")]:
            stats["gate"] = torch.cat(gates).tanh().abs().mean()
        if self.parts.lips and self.parts.lips.encoder_gate is not None:
            stats["encoder_gate"] = self.parts.lips.encoder_gate.detach().abs().mean()
        return force_gatherable((loss, stats | {"loss": loss.detach()}, counted.sum()), loss.device)

    def _frozen_hidden(self, inputs: _Inputs, lengths: torch.Tensor, keys: Sequence[Keys]) -> torch.Tensor:
        """Under a slide encoder alone nothing changes, and the decoder's output is far smaller than the encoder's."""

        def compute(rows: list[int]) -> list[torch.Tensor]:
            return _unpadded(self._hidden(inputs.of(rows), [Keys()] * len(rows), may_drop=False), lengths[rows])

        return padded(self.frozen_outputs.get([key.whole for key in keys], compute, lengths.device)).values

    def _hidden(self, inputs: _Inputs, keys: Sequence[Keys], may_drop: bool) -> torch.Tensor:
        """The decoder's output, (batch, tokens, width)."""
        decoder, lips = self.parts.whisper.decoder, self.parts.lips
        if lips is None:
            return decoder.hidden(inputs.text, self._hear(inputs, keys))
        features = self._see(lips, inputs, keys)
        heard = [True] * len(features)
        if may_drop:
            shares, draws = self.settings.modality_dropout, torch.rand(len(features)).tolist()
            # A clip with no face keeps its sound.
            heard = [draw >= shares.audio or not len(seen) for draw, seen in zip(draws, features, strict=True)]
            features = [
                seen[:0] if draw >= 1 - shares.video else seen for draw, seen in zip(draws, features, strict=True)
            ]
        memory, added = lips(features, _unpadded(inputs.present[..., VIDEO] | lips.blank, inputs.frames))
        audio = self._hear(inputs, keys, added)
        if not all(heard):  # as in mWhisper-Flamingo, dropped audio is zeros after the encoder
            audio = Memory(audio.values * audio.values.new_tensor(heard)[:, None, None], audio.mask)
        return decoder.hidden(inputs.text, audio, {LIPS: memory})

    def _hear(self, inputs: _Inputs, keys: Sequence[Keys], added: torch.Tensor | None = None) -> Memory:
        whisper = self.parts.whisper

        def encode(some: _Inputs) -> Memory:
            mels, frames = whisper.log_mel(some.speech, some.frames * SAMPLES_PER_FRAME, self.parts.pad_to_30s)
            return whisper.encoder(mels, frames, added)

        def compute(rows: list[int]) -> list[torch.Tensor]:
            values, mask = encode(inputs.of(rows))
            return list(values) if mask is None else _unpadded(values, mask.sum(dim=1))

        if _learns(whisper.encoder) or added is not None:
            return encode(inputs)
        return padded(self.frozen_outputs.get([key.audio for key in keys], compute, inputs.speech.device))

    def _see(self, lips: LipsBranch, inputs: _Inputs, keys: Sequence[Keys]) -> list[torch.Tensor]:
        def compute(rows: list[int]) -> list[torch.Tensor]:
            some = inputs.of(rows)
            # In full precision on a CPU, as in decoding: a small encoder gains nothing from bfloat16.
            with torch.autocast("cpu", enabled=False):
                if lips.blank:
                    return [lips.encoder.read_blank(frames) for frames in some.frames.tolist()]
                return lips.encoder(some.video, some.mean_picture, some.present, some.frames)

        if lips.encoder.training or lips.encoder.learns:
            return compute(list(range(len(keys))))
        names = [f"blank {frames}" for frames in inputs.frames.tolist()] if lips.blank else [key.video for key in keys]
        return self.frozen_outputs.get(names, compute, inputs.speech.device)
