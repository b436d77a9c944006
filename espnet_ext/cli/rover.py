"""Fuse several systems' hypotheses into one by ROVER voting."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_ext.datadir.tables import format_table
from espnet_ext.datadir.texts import read_texts
from espnet_ext.errors import UserError, name_some
from espnet_ext.text.normalise import MEASURES

if TYPE_CHECKING:
    from espnet_ext.outputs import OutputFile
    from espnet_ext.scoring.transcripts import Transcript


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hypotheses", metavar="HYP", nargs="+", type=Path, help="'id text' files, best system first")
    parser.add_argument("--unit", choices=MEASURES, required=True, help="what the systems vote on; han votes as mixed")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the fused 'id text' file")
    parser.add_argument(
        "--no_fold",
        dest="fold",
        action="store_false",
        help="keep punctuation, digits and the Chinese script as they are",
    )
    parser.add_argument("--engine", choices=["native", "sctk"], default="native", help="sctk runs NIST's rover")
    parser.add_argument(
        "--method",
        choices=["votes", "confidence"],
        help="confidence reads HYP.conf beside each HYP (default: votes, or with --dev-ref the better on dev)",
    )
    parser.add_argument("--alpha", type=float, help="by confidence: the weight of the votes, 0 to 1 (default: 0.5)")
    parser.add_argument(
        "--null-confidence", type=float, help="by confidence: that of a system with nothing in a slot (default: 0.7)"
    )
    parser.add_argument("--dev-ref", metavar="FILE", type=Path, help="dev references, to choose the order on")
    parser.add_argument(
        "--dev-hyp", metavar="FILE", nargs="+", action="extend", type=Path, help="dev hypotheses, one for each HYP"
    )


def run(args: argparse.Namespace) -> int:
    from espnet_ext.scoring.command_checks import warn, warn_about_text
    from espnet_ext.scoring.fusion_order import choose_fusion
    from espnet_ext.scoring.rover import Method, RoverSettings, rover
    from espnet_ext.scoring.transcripts import has_confidences

    numbers = {name: value for name in ("alpha", "null_confidence") if (value := getattr(args, name)) is not None}
    if numbers and (args.method != "confidence" or args.dev_ref):
        raise UserError("--alpha and --null-confidence go with --method confidence, and not with --dev-ref.")
    settings = replace(RoverSettings(args.method or "votes"), **numbers)
    output = _check_files(args)
    method = args.method or (None if args.dev_ref else "votes")
    systems = [_read(path, method) for path in args.hypotheses]
    ids = {key for system in systems for key in system}
    if not ids:
        raise UserError(f"No rows in {name_some(map(str, args.hypotheses))}. Each line is an id, a space and the text.")
    for path, system in zip(args.hypotheses, systems, strict=True):
        if missing := sorted(ids - system.keys()):
            warn(f"{path} lacks {len(missing)} of {len(ids)} ids and does not vote on them: {name_some(missing, 20)}.")
    warn_about_text(args.hypotheses[0], [each.text for each in systems[0].values()], args.unit)

    if args.dev_ref:
        # Numbered, because a file may be given twice to double its vote.
        names = [f"{path} (system {number})" for number, path in enumerate(args.dev_hyp, 1)]
        dev = {name: _read(path, method) for name, path in zip(names, args.dev_hyp, strict=True)}
        usable: list[Method] = ["confidence", "votes"] if all(map(has_confidences, systems)) else ["votes"]
        methods = [args.method] if args.method else usable
        fusion = choose_fusion(
            dev, read_texts(args.dev_ref, column="reference"), args.unit, methods, args.engine, args.fold
        )
        order = [names.index(name) for name in fusion.order]
        systems, settings = [systems[index] for index in order], fusion.settings
        options = f"--method {settings.method}" + f" --alpha {settings.alpha}" * (settings.method == "confidence")
        chosen = " ".join(str(args.hypotheses[index]) for index in order)
        print(f"Chosen on dev, at {fusion.dev_error_rate:.2f} % errors: {chosen} {options}", file=sys.stderr)

    fused = rover(systems, args.unit, settings, args.engine, args.fold)
    if output.holds_something() and not any(fused.values()):
        raise UserError(f"The systems gave no text, so {output.path} is kept as it was.")
    output.write_text(format_table(fused))
    return 0


def _check_files(args: argparse.Namespace) -> "OutputFile":
    from espnet_ext.outputs import OutputFile
    from espnet_ext.scoring.transcripts import confidence_path

    dev_files = args.dev_hyp or []
    if (args.dev_ref or dev_files) and not (args.dev_ref and len(dev_files) == len(args.hypotheses)):
        raise UserError(
            f"Choosing the order needs --dev-ref and {len(args.hypotheses)} --dev-hyp files, one for each HYP "
            "and in the same order."
        )
    hypotheses = [*args.hypotheses, *dev_files]
    output = OutputFile(args.output, "fused.txt", [*hypotheses, *map(confidence_path, hypotheses), args.dev_ref])
    output.check()
    if confidence_path(output.path).exists():
        raise UserError(
            f"{confidence_path(output.path)} would be read as the confidences of the fused text. "
            "Delete it, or choose another output name."
        )
    return output


def _read(path: Path, method: str | None) -> dict[str, "Transcript"]:
    from espnet_ext.scoring.transcripts import Transcript, confidence_path, read_transcripts

    if method == "votes":
        return {key: Transcript(text) for key, text in read_texts(path).items()}
    transcripts = read_transcripts(path)
    lacking = [key for key, each in transcripts.items() if each.text and each.confidences is None]
    if method == "confidence" and lacking:
        raise UserError(
            f"{path} has no confidences for {name_some(lacking)}. "
            f"Write them to {confidence_path(path)}, or use --method votes."
        )
    return transcripts
