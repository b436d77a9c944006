"""The audio-visual task: the lip-reading task with sound, distortion, and a phase that trains only prompts."""

import argparse
import logging
from pathlib import Path
from typing import Any

import torch
from espnet2.tasks.abs_task import IteratorOptions
from espnet2.train.distributed_utils import DistributedOption
from espnet2.train.trainer import TrainerOptions

from espnet_ext.augment.curriculum import Example
from espnet_ext.config import parse_settings
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import replacing
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import View
from espnet_ext.models.av_recogniser import AVRecogniser
from espnet_ext.nets.avhubert.encoder import SIZES, EncoderShape
from espnet_ext.nets.avhubert.sizes import parse_size
from espnet_ext.tasks.clip_arguments import add_noise_arguments, check_noise_settings, noise_folder, read_distortions
from espnet_ext.tasks.distorted_clips import DistortedClips, DistortedEpochs, Noise
from espnet_ext.tasks.trainer import ClipTrainer
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights
from espnet_ext.text.tokens import Tokens

_ESPNET_DECODER_HEADS = 4


class AVSRTrainer(ClipTrainer):
    @classmethod
    def run(cls, *, trainer_options: TrainerOptions, distributed_option: DistributedOption, **parts: Any) -> None:
        model: AVRecogniser = parts["model"]
        logging.info("Parameters: %d in the backbone, %d added.", *model.parameter_counts())
        super().run(trainer_options=trainer_options, distributed_option=distributed_option, **parts)
        if model.prompts is None or distributed_option.dist_rank:
            return
        # ESPnet averages the frozen weights too, which rounds them and adds up the batch norms' counts.
        backbone = {name: tensor.cpu() for name, tensor in model.backbone_state().items()}
        for average in Path(trainer_options.output_dir).glob("*.ave_*best.pth"):
            if not average.is_symlink():
                with replacing(average) as scratch:
                    torch.save(torch.load(average, map_location="cpu", weights_only=True) | backbone, scratch)


class AVSRTask(VSRTask):
    trainer = AVSRTrainer
    epochs = DistortedEpochs
    model_base = AVRecogniser

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        super().add_task_arguments(parser)
        add_noise_arguments(parser)
        parser.set_defaults(
            model="av_recogniser",
            frontend="av_hubert",
            encoder="av_hubert",
            decoder="av_hubert",
            unused_parameters=True,  # a dropped layer or stream has no gradient, which several GPUs must expect
        )

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> AVRecogniser:
        model = super().build_model(args)
        assert isinstance(model, AVRecogniser)
        # Stored in full, so that a later change of a named size cannot change a model.
        args.frontend_conf = args.frontend_conf | model.frontend.shape.model_dump(mode="json")
        args.encoder_conf = args.encoder_conf | model.encoder.shape.model_dump(mode="json")
        return model

    @classmethod
    def check_start(cls, args: argparse.Namespace, model: AVRecogniser, source: Weights, fresh: set[str]) -> None:
        """All sizes share one ResNet, so a start of the wrong size would leave the rest to learn from nothing."""
        refusal = f"Cannot start from {source.origin}"
        unused = source.tensors.keys() - model.state_dict().keys()
        if misfits := [name for name in fresh | unused if name.startswith(("frontend.", "encoder."))]:
            raise UserError(
                f"{refusal}: it has another size ({name_some(sorted(misfits))}). "
                "Use the frontend_conf and encoder_conf that it was trained with."
            )
        if model.prompts is not None and (misfits := sorted(fresh & model.backbone_state().keys())):
            raise UserError(
                f"{refusal}: prompts need a whole backbone, and nothing there fits {name_some(misfits)}. "
                "Use the tokens and the network that it was trained with."
            )
        # The number of heads shows in no weight's shape.
        encoder = {"size": "base", **source.architecture["encoder_conf"]}
        stored = parse_size(EncoderShape, SIZES, encoder.pop("size"), encoder, str(source.origin))
        heads: dict[str, tuple[int, ...]] = {"encoder": (stored.attention_heads, model.encoder.shape.attention_heads)}
        if any(name.startswith("decoder.") and name not in fresh for name in model.state_dict()):
            confs = source.architecture["decoder_conf"], args.decoder_conf
            heads["decoder"] = tuple(conf.get("attention_heads", _ESPNET_DECODER_HEADS) for conf in confs)
        for part, (there, here) in heads.items():
            if there != here:
                raise UserError(f"{refusal}: its {part} has {there} attention_heads, not {here}. Set {part}_conf so.")

    @classmethod
    def check_data_settings(cls, args: argparse.Namespace) -> None:
        super().check_data_settings(args)
        check_noise_settings(args, parse_settings(Noise, args.noise_conf, "noise_conf"))

    @classmethod
    def build_dataset(
        cls, args: argparse.Namespace, mode: str, clips: list[Example], tokens: Tokens, cache_bytes: float
    ) -> DistortedClips:
        dataset = DistortedClips(
            CropStore(*getattr(args, f"{mode}_crops")),
            parse_settings(View, args.view_conf, "view_conf"),
            tokens,
            clips,
            read_distortions(args),
            parse_settings(Noise, args.noise_conf, "noise_conf"),
            noise_folder(args, mode),
            random_window=mode == "train",
        )
        dataset.preload(clips, cache_bytes)
        return dataset

    @classmethod
    def build_task_iter_factory(
        cls, args: argparse.Namespace, iter_options: IteratorOptions, mode: str
    ) -> DistortedEpochs:
        if args.model_conf.get("prompts") is not None and not args.init_from:
            raise UserError("Prompts are trained on a frozen backbone. Name its weights with init_from.")
        epochs = super().build_task_iter_factory(args, iter_options, mode)
        assert isinstance(epochs, DistortedEpochs)
        epochs.draws = args.valid_draws
        return epochs
