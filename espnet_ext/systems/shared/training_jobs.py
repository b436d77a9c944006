"""What runs inside the training jobs."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from espnet2.tasks.abs_task import AbsTask

from espnet_ext.datadir.tables import read_table, write_table
from espnet_ext.errors import UserError
from espnet_ext.files import read_json, read_text, remove, write_json
from espnet_ext.pipeline.nodes import this_node
from espnet_ext.systems.shared.lineage import prepare_training_folder
from espnet_ext.systems.shared.plugin_code import EDITS_FILE
from espnet_ext.tasks.arguments import blaming, check_arguments, parse_arguments
from espnet_ext.tasks.lm import TokenLMTask
from espnet_ext.tasks.vsr import VSRTask
from espnet_ext.tasks.weights import Weights, architecture_of
from espnet_ext.text.tokens import LIST_FILE, Tokens, TokenSettings, TokenType, learn_tokens

# The LM trains on a longer sentence in pieces: it would pad its whole batch, and run a GPU out of memory.
LM_PIECE_TOKENS = 200
Setup = dict[str, Any]  # the arguments of parse_arguments, but for the task


def _check_gpus(ngpu: int) -> None:
    if ngpu > torch.cuda.device_count():
        raise UserError(f"--ngpu is {ngpu}, but torch sees {torch.cuda.device_count()} GPUs. See 'avsr doctor'.")


def check_networks(network_task: type[VSRTask], systems: list[Setup], lm: Setup | None, ngpu: int) -> None:
    _check_gpus(ngpu)
    any_tokens = list(learn_tokens(["a"], TokenSettings()).symbols)
    setups: list[tuple[type[AbsTask], Setup]] = [(network_task, each) for each in systems]
    if lm:
        setups.append((TokenLMTask, lm))
    for task, setup in setups:
        args = parse_arguments(task, **setup)
        args.token_list = any_tokens
        check_arguments(task, args, setup["origin"])
        if task is network_task:
            with blaming(setup["origin"]):
                network_task.check_data_settings(args)


def prepare_training(task: type[AbsTask], setup: Setup, data: str, weights: Path) -> argparse.Namespace:
    """``weights`` is the file or folder that the training is to leave. An older one stays until then."""
    args = parse_arguments(task, **setup)
    folder = weights.parent / "train"
    if this_node().rank == 0:  # the others touch no file until all have met
        prepare_training_folder(folder, args, task.get_parser().parse_args([]), data)
    args.output_dir = str(folder)
    return args


def run_training(task: type[AbsTask], args: argparse.Namespace, expdir: Path, ngpu: int) -> Path | None:
    """Returns, on the first node, the average of the epochs that are best by the config's first criterion."""
    _check_gpus(ngpu)
    args.resume, args.ngpu, args.multiprocessing_distributed = True, ngpu, True
    node = this_node()
    # Outside the training folder, which the first node may still move.
    meeting = expdir / f".rendezvous.{node.attempt}"
    vars(args).update(dist_world_size=node.total, dist_rank=node.rank, dist_backend="nccl" if ngpu else "gloo")
    if node.total > 1:
        args.dist_init_method = f"file://{meeting}"
    task.main(args)
    if node.rank:
        return None
    phase, measure, _ = args.best_model_criterion[0]
    average = Path(args.output_dir) / f"{phase}.{measure}.ave.pth"
    if not average.exists():
        raise UserError(f"best_model_criterion names {phase} {measure}, which training does not report. Try loss.")
    return average


def _unchanged_start(task: type[AbsTask], args: argparse.Namespace, tokens: Tokens) -> Weights:
    if not getattr(args, "init_from", None):
        raise UserError("max_epoch: 0 keeps the model that a training starts from, and this one has none.")
    task.build_model(args)  # which fills in the architecture
    kept = replace(Weights.read(Path(args.init_from)), architecture=architecture_of(args))
    with blaming("max_epoch: 0 needs a start that is the whole network"):
        kept.build(task, tokens)
    return kept


def _train(task: type[AbsTask], args: argparse.Namespace, token_dir: str, tokens: Tokens, ngpu: int) -> Weights | None:
    args.token_list, args.token_type = str(Path(token_dir) / LIST_FILE), tokens.type
    if not args.max_epoch:
        return None if this_node().rank else _unchanged_start(task, args, tokens)
    average = run_training(task, args, Path(token_dir).parent, ngpu)
    return Weights.from_training(average, args, tokens) if average else None


def _save(trained: Weights, path: Path, plugin_edits: dict[str, str] | None) -> None:
    remove(path.with_name(EDITS_FILE))
    if plugin_edits:
        write_json(path.with_name(EDITS_FILE), plugin_edits)
    trained.write(path)


def _write_lm_data(path: Path, sentences: Iterable[str], tokens: Tokens) -> tuple[list, list[str]]:
    """Returns the values of ESPnet's data and shape arguments."""
    encoded = dict(enumerate(piece for each in sentences for piece in batched(tokens.encode(each), LM_PIECE_TOKENS)))
    shapes = path.with_suffix(".shape")
    write_table(path, {str(key): " ".join(map(str, ids)) for key, ids in encoded.items()})
    write_table(shapes, {str(key): f"{len(ids)},{len(tokens.symbols)}" for key, ids in encoded.items()})
    return [(str(path), "text", "text_int")], [str(shapes)]


def lm_job(
    setup: Setup,
    data: str,
    weights: str,
    token_dir: str,
    token_type: TokenType,
    ngpu: int,
    train_texts: list[str],
    valid_text: str,
    more_text: str | None,
    plugin_edits: dict[str, str] | None = None,
) -> None:
    tokens = Tokens.load(Path(token_dir), token_type)
    args = prepare_training(TokenLMTask, setup, data, Path(weights))
    folder = Path(args.output_dir)
    sentences = [sentence for text in train_texts for sentence in read_table(Path(text)).values()]
    sentences += read_text(Path(more_text)).split("\n") if more_text else []
    args.train_data_path_and_name_and_type, args.train_shape_file = _write_lm_data(
        folder / "train.ids", sentences, tokens
    )
    args.valid_data_path_and_name_and_type, args.valid_shape_file = _write_lm_data(
        folder / "valid.ids", read_table(Path(valid_text)).values(), tokens
    )
    if trained := _train(TokenLMTask, args, token_dir, tokens, ngpu):
        _save(trained, Path(weights), plugin_edits)


def train_network(
    task: type[VSRTask],
    setup: Setup,
    data: str,
    weights: str,
    token_dir: str,
    token_type: TokenType,
    ngpu: int,
    start: str | None,
    plugin_edits: dict[str, str] | None = None,
    **data_arguments: Any,
) -> None:
    tokens = Tokens.load(Path(token_dir), token_type)
    args = prepare_training(task, setup, data, Path(weights))
    vars(args).update(data_arguments, token_dir=token_dir, init_from=start)
    if trained := _train(task, args, token_dir, tokens, ngpu):
        write_json(Path(weights).with_name("crop.json"), read_json(Path(args.train_crops[0]) / "settings.json"))
        _save(trained, Path(weights), plugin_edits)
