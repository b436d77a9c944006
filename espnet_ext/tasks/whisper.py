"""The ESPnet task that trains Whisper on audio, or its use of the lips, or its slide encoder."""

import argparse
from pathlib import Path
from typing import Any, Literal

import torch
from espnet2.tasks.abs_task import AbsTask, IteratorOptions
from espnet2.utils.nested_dict_action import NestedDictAction
from espnet2.utils.types import humanfriendly_parse_size_or_none, int_or_none, str2bool, str_or_none
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, StrictBool

from espnet_ext.augment.curriculum import Curriculum, Example
from espnet_ext.config import Settings, parse_settings
from espnet_ext.errors import UserError
from espnet_ext.lips.store import CropStore
from espnet_ext.lips.view import View
from espnet_ext.media.clock import FPS
from espnet_ext.models.slide_encoders import slide_encoder_choices
from espnet_ext.models.whisper import WhisperModel, WhisperModelSettings
from espnet_ext.models.whisper_parts import LIPS, Layout, LipsBranch, SlidesBranch, SlidesLayout, WhisperParts
from espnet_ext.nets.whisper.sizes import LONGEST_SECONDS
from espnet_ext.slides.sampling import SlideSampler, SlideSampling
from espnet_ext.tasks import clip_arguments
from espnet_ext.tasks.arguments import check_optimiser
from espnet_ext.tasks.distorted_clips import DistortedClips, Noise
from espnet_ext.tasks.feasibility import leave_out
from espnet_ext.tasks.muon import Muon
from espnet_ext.tasks.trainer import ClipTrainer
from espnet_ext.tasks.video_encoder import load_video_encoder, read_reader_weights
from espnet_ext.tasks.whisper_clips import (
    SMALLEST_VIEW,
    SoundOnlyClips,
    Transcripts,
    WhisperClips,
    WhisperEpochs,
    collate,
)
from espnet_ext.tasks.whisper_weights import find_parts, read_layout, read_parts
from espnet_ext.text.whisper_tokens import WhisperTokens

_GATES = (".attn_gate", ".ff_gate", ".encoder_gate")
_BY_TOKEN = (".token_embedding.weight", ".positional_embedding")
_VIDEO_ENCODER = "parts.lips.encoder."
_ANY_WIDTH = 384  # to check a slide encoder's settings with
_NOT_FOLLOWED = {
    **dict.fromkeys(("batch_size", "batch_type", "fold_length"), "batch_bins sets a batch's video frames"),
    **dict.fromkeys(("iterator_type", "num_att_plot"), "it has no effect"),
    "init_param": "init_from names the model to start from",
    "use_adapter": "trained says what learns",
    "train_dtype": "use_amp gives mixed precision",
}


class _Plan(Settings):
    """The task's own arguments. A config's values do not pass through argparse's checks."""

    trained: tuple[Literal["whisper", "lips", "video_encoder", "slides"], ...] = Field(min_length=1)
    blank_video: StrictBool
    dual_use: StrictBool
    pad_to_30s: StrictBool | None
    gate_lr_factor: PositiveFloat
    video_encoder_lr_factor: PositiveFloat
    noise_draws: PositiveInt | None
    feature_cache_size: NonNegativeFloat | None
    prompt_share: float = Field(ge=0, le=1)
    model_conf: WhisperModelSettings
    noise_conf: Noise
    curriculum_conf: Curriculum
    terms_conf: SlideSampling


def _plan(args: argparse.Namespace) -> _Plan:
    values = {name: getattr(args, name) for name in _Plan.model_fields}
    plan = parse_settings(_Plan, values | {"noise_conf": {"share": 0} | args.noise_conf}, "The training settings")
    if args.noise_conf and "share" not in args.noise_conf:
        raise UserError("noise_conf needs a share: the part of the examples that get noise, from 0 to 1.")
    if plan.blank_video and "lips" not in plan.trained:
        raise UserError("blank_video is the control for the lips, so trained must have lips.")
    if (plan.dual_use or "video_encoder" in plan.trained) and ("lips" not in plan.trained or plan.blank_video):
        raise UserError("For dual_use or to train the video_encoder, trained must have lips, without blank_video.")
    return plan


def _new_video_encoder(args: argparse.Namespace, plan: _Plan, start: Layout) -> Path | None:
    if "lips" not in plan.trained:
        return None
    if start.lips and args.video_encoder:
        raise UserError(
            f"{args.init_from} has a video encoder of its own. Give no other, or start from a plain Whisper."
        )
    if not (start.lips or args.video_encoder):
        raise UserError(
            "To train on lips, name a video_encoder: a packed avsr1 or vsr1 model, or a converted AV-HuBERT."
        )
    return None if start.lips else Path(args.video_encoder)


def _start_folder(args: argparse.Namespace) -> Path:
    if not args.init_from:
        raise UserError("Name the Whisper to start from with init_from, such as openai/whisper-small.")
    return find_parts(args.init_from)


def _build_parts(args: argparse.Namespace, plan: _Plan) -> WhisperParts:
    parts = read_parts(_start_folder(args))
    width = parts.whisper.sizes.width
    if plan.pad_to_30s is not None:
        parts.pad_to_30s = plan.pad_to_30s
    if video_encoder := _new_video_encoder(args, plan, parts.layout):
        parts.whisper.decoder.add_gated(LIPS)
        parts.lips = LipsBranch(load_video_encoder(video_encoder), width)
    if parts.lips and "lips" in plan.trained:
        parts.lips.blank = plan.blank_video
        if not plan.blank_video:
            parts.lips.encoder.augment(plan.model_conf.video_augmentation)
        if plan.dual_use:
            parts.lips.make_dual()
    if "slides" in plan.trained and not parts.slides:
        parts.slides = SlidesBranch(SlidesLayout(encoder=args.slide_encoder, conf=args.slide_encoder_conf), width)
    return parts


def _view(args: argparse.Namespace, plan: _Plan, start: Layout) -> View | None:
    """None if the model is shown no pictures."""
    if video_encoder := _new_video_encoder(args, plan, start):
        architecture = read_reader_weights(video_encoder).architecture
    elif start.lips and ("lips" in plan.trained or not start.lips.blank):
        architecture = start.lips.video_encoder
    else:
        return None
    return None if plan.blank_video else parse_settings(View, architecture["view_conf"], "The video encoder")


def _usable(
    listed: list[Example], store: CropStore, transcripts: Transcripts, mode: str, report: Path | None
) -> list[Example]:
    reasons = {
        each.id: transcripts.why_unfit(each) if store.has_sound(each.clip) else "has no sound" for each in listed
    }
    left_out = {name: reason for name, reason in reasons.items() if reason}
    fault = f"{mode} examples are too long for Whisper or have no sound"
    return leave_out(listed, left_out, report, fault, "Cut the recordings into sentences, and check their sound.")


def _scale_rate(optimiser: torch.optim.Optimizer, parameters: list[torch.nn.Parameter], factor: float) -> None:
    """Multiplies their rate for the length of each step, since some schedules set one rate for all groups."""
    chosen = set(parameters)
    for group in optimiser.param_groups:
        group["params"] = [each for each in group["params"] if each not in chosen]
    optimiser.add_param_group({"params": parameters, "weight_decay": 0.0})
    own = len(optimiser.param_groups) - 1  # not the group itself, which resuming replaces
    scheduled: list[float] = []

    def scale_rate(*_: Any) -> None:
        scheduled.append(optimiser.param_groups[own]["lr"])
        optimiser.param_groups[own]["lr"] = scheduled[-1] * factor

    def restore_rate(*_: Any) -> None:
        optimiser.param_groups[own]["lr"] = scheduled.pop()

    optimiser.register_step_pre_hook(scale_rate)
    optimiser.register_step_post_hook(restore_rate)


class WhisperTask(AbsTask):
    trainer = ClipTrainer
    class_choices_list = [slide_encoder_choices]

    @classmethod
    def add_task_arguments(cls, parser: argparse.ArgumentParser) -> None:
        clip_arguments.add_clip_arguments(parser)
        clip_arguments.add_noise_arguments(parser)
        group = parser.add_argument_group("Whisper")
        add = group.add_argument
        add("--init_from", help="a Whisper's hub name or folder, or a packed Whisper")
        add("--video_encoder", help="a packed avsr1 or vsr1 model, or a converted AV-HuBERT")
        add("--language", type=str_or_none, help="Whisper's code for it, such as en or zh")
        add("--pad_to_30s", type=str2bool, help="by default, as init_from was trained")
        add("--trained", nargs="+", default=["whisper"], help="what learns: whisper, lips, video_encoder, slides")
        add("--blank_video", type=str2bool, default=False, help="show the video encoder black pictures")
        add("--dual_use", type=str2bool, default=False, help="let the lips into the audio encoder as well")
        add("--model_conf", action=NestedDictAction, default={}, help="modality_dropout, video_augmentation and more")
        add("--gate_lr_factor", type=float, default=1.0, help="the gates' learning rate, as a multiple of the others'")
        add("--video_encoder_lr_factor", type=float, default=1.0, help="the same for a video encoder that learns")
        add("--noise_draws", type=int_or_none, help="give each clip only so many noisy versions, which can be cached")
        add("--feature_cache_size", type=humanfriendly_parse_size_or_none, default="2GB", help="for frozen outputs")
        add("--prompt_share", type=float, default=0.0, help="of the examples, those that get sampled terms as a prompt")
        add("--terms_conf", action=NestedDictAction, default={}, help="how the terms of a training slide are sampled")
        slide_encoder_choices.add_arguments(group)
        parser.set_defaults(unused_parameters=True)  # a slide encoder need not use all its weights for an empty slide

    @classmethod
    def build_collate_fn(cls, args: argparse.Namespace, train: bool) -> Any:
        return collate

    @classmethod
    def build_preprocess_fn(cls, args: argparse.Namespace, train: bool) -> None:
        return None

    @classmethod
    def required_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return "speech", "text"

    @classmethod
    def optional_data_names(cls, train: bool = True, inference: bool = False) -> tuple[str, ...]:
        return "video", "slide"

    @classmethod
    def check_data_settings(cls, args: argparse.Namespace) -> None:
        """Checks all that can be without loading a Whisper."""
        plan, parser = _plan(args), cls.get_parser()
        for key, advice in _NOT_FOLLOWED.items():
            if getattr(args, key) != parser.get_default(key):
                raise UserError(f"Remove {key}: {advice}.")
        clip_arguments.check_batch_settings(args)
        clip_arguments.check_noise_settings(args, plan.noise_conf)
        if "slides" in plan.trained:
            SlidesBranch(SlidesLayout(encoder=args.slide_encoder, conf=args.slide_encoder_conf), _ANY_WIDTH)
        check_optimiser(cls, args, torch.nn.Linear(1, 1))

    @classmethod
    def build_model(cls, args: argparse.Namespace) -> WhisperModel:
        cls.check_data_settings(args)
        plan = _plan(args)
        # Checkpoints lack what is frozen, so that must come out the same each time.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(args.seed)
            parts = _build_parts(args, plan)
        parts.tokens.start(args.language)  # refuses an unknown language
        learning = {parameter for part in plan.trained for parameter in parts.parameters_of(part)}
        model = WhisperModel(parts, plan.model_conf, plan.feature_cache_size or 0)
        named = dict(model.named_parameters())
        for prefix in args.freeze_param:
            if not (frozen := {each for name, each in named.items() if f"{name}.".startswith(f"{prefix}.")}):
                raise UserError(
                    f"freeze_param names {prefix}, which the model lacks. An example: parts.whisper.encoder"
                )
            learning -= frozen
        if not learning:
            raise UserError("freeze_param leaves nothing to train.")
        for parameter in named.values():
            parameter.requires_grad_(parameter in learning)
        return model

    @classmethod
    def build_optimizers(cls, args: argparse.Namespace, model: torch.nn.Module) -> list[torch.optim.Optimizer]:
        learning = {name: each for name, each in model.named_parameters() if each.requires_grad}
        if args.optim == "muon":
            by_token = {each for name, each in learning.items() if name.endswith(_BY_TOKEN)}
            optimiser: torch.optim.Optimizer = Muon(model.parameters(), by_token=by_token, **args.optim_conf)
        else:
            (optimiser,) = super().build_optimizers(args, model)
        gates = [each for name, each in learning.items() if name.endswith(_GATES)]
        video_encoder = [each for name, each in learning.items() if name.startswith(_VIDEO_ENCODER)]
        for parameters, factor in ((gates, args.gate_lr_factor), (video_encoder, args.video_encoder_lr_factor)):
            if parameters and factor != 1:
                _scale_rate(optimiser, parameters, factor)
        return [optimiser]

    @classmethod
    def build_task_iter_factory(
        cls, args: argparse.Namespace, iter_options: IteratorOptions, mode: str
    ) -> WhisperEpochs:
        plan, folder = _plan(args), _start_folder(args)
        start, store = read_layout(folder), CropStore(*getattr(args, f"{mode}_crops"))
        transcripts = Transcripts(WhisperTokens.read(folder), args.language, start.sizes.text_positions)
        report = Path(args.output_dir) / f"too_long.{mode}.txt" if clip_arguments.rank_of(iter_options) == 0 else None
        examples = _usable(clip_arguments.listed_examples(args, mode), store, transcripts, mode, report)
        view = _view(args, plan, start)
        if view and "lips" in plan.trained and not any(store.has_lips(each.clip) for each in examples):
            raise UserError(f"No {mode} clip has lips to train on. Give the set a video.scp, or train only on audio.")
        clips = (DistortedClips if view else SoundOnlyClips)(
            store,
            view or SMALLEST_VIEW,
            transcripts,  # type: ignore[arg-type]
            examples,
            clip_arguments.read_distortions(args),
            plan.noise_conf,
            clip_arguments.noise_folder(args, mode),
            random_window=False,  # which would defeat the cache; video_augmentation has a shift
        )
        clips.preload(examples, iter_options.max_cache_size)
        with_slides = "slides" in plan.trained or start.slides is not None
        sampler = None
        if with_slides or plan.prompt_share:
            texts = {each.clip: each.text for each in clip_arguments.listed_examples(args, "train")}
            sampler = SlideSampler(texts.values(), plan.terms_conf)
        dataset = WhisperClips(
            clips, transcripts, iter_options.train, plan.noise_draws, sampler, plan.prompt_share, with_slides
        )
        epochs = clip_arguments.build_epochs(WhisperEpochs, args, iter_options, dataset, examples, _always)
        epochs.draws = args.valid_draws
        if start.pad_to_30s if plan.pad_to_30s is None else plan.pad_to_30s:
            epochs.least_frames = LONGEST_SECONDS * FPS
        return epochs


def _always(example: Example) -> bool:
    return True
