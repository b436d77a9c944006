"""Write one HTML page about a run: curves, scores, errors and rejected clips.

The page needs no network and no other file. It shows whatever the run has reached so far.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("expdir", metavar="EXPDIR", type=Path, help="an experiment folder, such as exp")
    parser.add_argument("-o", "--output", metavar="OUT", help="the page (default: EXPDIR/report.html)")
    parser.add_argument("--no-lips", action="store_true", help="leave out the pictures of speakers' mouths")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.outputs import OutputFile
    from espnet_ext.report.page import SIGNATURE, render
    from espnet_ext.report.run import Run

    found = Run(args.expdir)
    output = OutputFile(args.output or args.expdir, "report.html", mark=SIGNATURE)
    output.check()
    output.write_text(render(found, with_lips=not args.no_lips))
    if not output.is_stream:
        print(output.path)
    return 0
