"""How AV-HuBERT names its weights, and the network that a checkpoint's shapes and settings describe."""

import logging
import re
from dataclasses import dataclass
from typing import Any, Self

from espnet_ext.convert.checkpoint import count_blocks, size_of
from espnet_ext.convert.fairseq_file import FairseqFile
from espnet_ext.errors import UserError

log = logging.getLogger(__name__)

_PRETRAINED, _FINETUNED = "av_hubert", "av_hubert_seq2seq"
_STAGES = 4
_HEADS_BY_WIDTH = {768: 12, 1024: 16}
_RESNET = "feature_extractor_video.resnet."
# Our names to theirs. The first start that fits is replaced.
_ENCODER_STARTS = {
    "frontend.stem.": f"{_RESNET}frontend3D.0.",
    "frontend.stem_norm.": f"{_RESNET}frontend3D.1.",
    "frontend.stem_activation.": f"{_RESNET}frontend3D.2.",
    "frontend.": _RESNET,
    "encoder.audio_projection.": "feature_extractor_audio.proj.",
    "encoder.video_projection.": "feature_extractor_video.proj.",
    "encoder.fusion_norm.": "layer_norm.",
    "encoder.fusion_projection.": "post_extract_proj.",
    "encoder.position.": "encoder.pos_conv.0.",
    "encoder.final_norm.": "encoder.layer_norm.",
    "encoder.": "encoder.",
}
_DECODER_PARTS = {
    r"embed\.0|output_layer": "embed_tokens",
    r"decoders": "layers",
    r"src_attn": "encoder_attn",
    r"linear_(q|k|v|out)": r"\1_proj",
    r"feed_forward\.w_(1|2)": r"fc\1",
    r"norm1": "self_attn_layer_norm",
    r"norm2": "encoder_attn_layer_norm",
    r"norm3": "final_layer_norm",
    r"after_norm": "layer_norm",
}
_PRETRAINING_ONLY = ("mask_emb", "label_embs_concat", "final_proj.", "target_glu.")
_POSITIONS_MARK = "decoder.embed_positions._float_tensor"
# Settings that change the outputs and show in no weight: fairseq's default, then the releases' value.
_INPUT_SETTINGS = {
    "normalize": (False, True),
    "image_crop_size": (88, 88),
    "image_mean": (0.421, 0.421),
    "image_std": (0.165, 0.165),
}
_ENCODER_SETTINGS = {"layer_norm_first": (False, True), "activation_fn": ("gelu", "gelu")}
_DECODER_SETTINGS = {
    "no_scale_embedding": (True, True),
    "no_token_positional_embeddings": (False, False),
    "activation_fn": ("relu", "relu"),
}


@dataclass(frozen=True)
class AVHubertLayout:
    file: FairseqFile
    finetuned: bool

    @classmethod
    def of(cls, file: FairseqFile) -> Self:
        kind = file.setting("model._name")
        if kind not in (_PRETRAINED, _FINETUNED):
            raise UserError(
                f"{file.checkpoint.path} is a fairseq model of the kind {kind or 'that it does not name'}. "
                f"Only {_PRETRAINED} (pre-trained) and {_FINETUNED} (fine-tuned, with a decoder) can be converted."
            )
        return cls(file, kind == _FINETUNED)

    @property
    def _encoder_start(self) -> str:
        return "encoder.w2v_model." if self.finetuned else ""

    def released_name(self, name: str) -> str:
        """What the checkpoint calls the weight that our network calls ``name``."""
        for ours, theirs in _ENCODER_STARTS.items():
            if name.startswith(ours):
                return self._encoder_start + theirs + name.removeprefix(ours)
        for ours, theirs in _DECODER_PARTS.items():
            name = re.sub(rf"\b(?:{ours})\b", theirs, name)
        return name

    def dropped_weights(self) -> dict[str, list[str]]:
        """By the reason."""
        names, starts = self.file.checkpoint.tensors, tuple(self._encoder_start + each for each in _PRETRAINING_ONLY)
        return {
            "what only pre-training uses": [name for name in names if name.startswith(starts)],
            "a buffer that only records the device": [name for name in names if name == _POSITIONS_MARK],
        }

    def architecture(self) -> dict[str, Any]:
        """The keys of a training config that build this network. Settings that ours cannot follow are refused."""
        self._check_settings("task", _INPUT_SETTINGS)
        size, checkpoint = self._size, self.file.checkpoint
        width = size("encoder.audio_projection.weight")
        architecture = {
            "view_conf": {"crop": 96, "margin": 4, "scale": 1.0, "colour": False},
            "model": "av_recogniser",
            "model_conf": {"ctc_weight": 0.0, "normalisation": {"mean": 0.421, "deviation": 0.165}},
            "frontend": "av_hubert",
            "frontend_conf": {
                "stem_channels": size("frontend.stem.weight"),
                "channels": [size(f"frontend.trunk.layer{stage + 1}.0.conv1.weight") for stage in range(_STAGES)],
            },
            "encoder": "av_hubert",
            "encoder_conf": {
                "output_size": width,
                "num_blocks": count_blocks(checkpoint, self.released_name("encoder.layers.")),
                "linear_units": size("encoder.layers.0.fc1.weight"),
                "attention_heads": self._encoder_heads(width),
                "position_kernel": size("encoder.position.weight_v", axis=2),
                "position_groups": width // size("encoder.position.weight_v", axis=1),
            },
        }
        if not self.finetuned:
            return architecture
        self._check_settings("model", _DECODER_SETTINGS)
        decoder = {
            "attention_heads": self._heads("model.decoder_attention_heads", default=4),
            "linear_units": size("decoder.decoders.0.feed_forward.w_1.weight"),
            "num_blocks": count_blocks(checkpoint, "decoder.layers."),
        }
        return architecture | {"decoder": "av_hubert", "decoder_conf": decoder}

    def _size(self, name: str, axis: int = 0) -> int:
        return size_of(self.file.checkpoint, self.released_name(name), axis)

    def _check_settings(self, section: str, settings: dict[str, tuple[Any, Any]]) -> None:
        for key, (default, released) in settings.items():
            if (found := self.file.setting(f"{section}.{key}", default)) != released:
                raise UserError(
                    f"{self.file.checkpoint.path} was trained with {section}.{key} {found}, not {released}. "
                    "Only the releases' own network can be converted."
                )

    def _heads(self, path: str, default: int) -> int:
        heads = self.file.setting(path, default)
        if type(heads) is not int or heads < 1:
            raise UserError(f"{self.file.checkpoint.path} has {path} {heads}, not a count. Correct its cfg.")
        return heads

    def _encoder_heads(self, width: int) -> int:
        section = "model.w2v_args.model" if self.finetuned else "model"
        if self.file.setting(section):
            self._check_settings(section, _ENCODER_SETTINGS)
            return self._heads(f"{section}.encoder_attention_heads", default=12)
        # The releases hold the pre-training's settings; a file from a user's own fine-tuning may not.
        lack = f"{self.file.checkpoint.path} lacks the encoder's settings (cfg.model.w2v_args)"
        if width not in _HEADS_BY_WIDTH:
            raise UserError(f"{lack} and is neither Base nor Large. Copy the pre-trained file's cfg to that key.")
        log.warning("%s. They are taken to be the releases', with %d heads.", lack, _HEADS_BY_WIDTH[width])
        return _HEADS_BY_WIDTH[width]
