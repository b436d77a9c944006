"""Write one HTML page about experiments of any task: curves, scores, errors and rejected clips.

The page needs no network and no other file. It shows whatever a run has reached so far.
Several experiments are compared with the first, on the sets that they share.
"""

import argparse
from pathlib import Path

from espnet_ext.errors import UserError, find_repeated, name_some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("expdirs", metavar="EXP", nargs="+", type=Path, help="an experiment folder, such as exp")
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="the page (default: EXP/report.html; of several, ./report.html)"
    )
    parser.add_argument("--no-lips", action="store_true", help="leave out the pictures of speakers' mouths")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.outputs import OutputFile
    from espnet_ext.report.page import SIGNATURE, render
    from espnet_ext.report.run import Run

    runs = [Run(folder) for folder in args.expdirs]
    if repeated := find_repeated(str(folder.resolve()) for folder in args.expdirs):
        raise UserError(f"{name_some(repeated)} is given twice. Name each experiment once.")
    output = OutputFile(args.output or (args.expdirs[0] if len(runs) == 1 else Path()), "report.html", mark=SIGNATURE)
    output.check()
    output.write_text(render(runs, with_lips=not args.no_lips))
    if not output.is_stream:
        print(output.path)
    return 0
