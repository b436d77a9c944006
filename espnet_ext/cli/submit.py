"""Write a challenge submission, with one "id text" line for each evaluation id.

Missing, extra or repeated ids are named, and nothing is written.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hypothesis", metavar="HYP", type=Path, help="what was recognised: one 'id text' row a line")
    parser.add_argument(
        "--ids", metavar="FILE", type=Path, required=True, help="the evaluation ids, first on each line, as in utt2spk"
    )
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="the file to upload")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.datadir.texts import read_ids
    from espnet_ext.errors import UserError
    from espnet_ext.outputs import OutputFile
    from espnet_ext.scoring.submission import format_submission

    output = OutputFile(args.output, "submission.txt", [args.hypothesis, args.ids])
    output.check()
    ids = read_ids(args.ids)
    submission = format_submission(args.hypothesis, ids, str(args.ids))
    if output.holds_something() and submission.split() == ids:
        raise UserError(f"{args.hypothesis} has no text, so {output.path} is kept as it was.")
    output.write_text(submission)
    return 0
