"""Score hypotheses against references: CER or WER, with a 95 % interval."""

import argparse
import json
import sys
from pathlib import Path

from espnet_ext.datadir.texts import read_texts
from espnet_ext.errors import UserError, name_some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REF", type=Path, help="what was said: 'id text' rows, CSV or .xlsx")
    parser.add_argument("hypothesis", metavar="HYP", type=Path, help="what was recognised, in the same form")
    parser.add_argument("--unit", choices=["char", "word"], required=True, help="char for CER, word for WER")
    parser.add_argument(
        "--no_fold",
        dest="fold",
        action="store_false",
        help="keep punctuation, digits and the Chinese script as they are",
    )
    parser.add_argument(
        "--terms",
        metavar="FILE",
        type=Path,
        help="'id term term ...' rows: report errors on them and on the rest apart",
    )
    parser.add_argument("--utt2slide", metavar="FILE", type=Path, help="'id slide' rows, if --terms has a row a slide")
    parser.add_argument("--json", action="store_true", help="print one object, a row of results.json")
    parser.add_argument("--system", help="the row's system (default: HYP)")
    parser.add_argument("--set", help="the row's set (default: REF)")
    parser.add_argument("--condition", default="clean", help="the row's condition (default: clean)")
    parser.add_argument("--sclite-report", metavar="FILE", help="also write sclite's report; needs SCTK")
    parser.add_argument("--utt2spk", metavar="FILE", type=Path, help="'id speaker' rows, for that report's tables")


def run(args: argparse.Namespace) -> int:
    from espnet_ext.outputs import OutputFile
    from espnet_ext.scoring.command_checks import warn, warn_about_text
    from espnet_ext.scoring.errors import check_ids, score
    from espnet_ext.scoring.sctk import write_sclite_report
    from espnet_ext.scoring.term_tables import read_terms
    from espnet_ext.scoring.terms import score_terms

    if args.utt2spk and not args.sclite_report:
        raise UserError("--utt2spk only groups the rows of sclite's report. Add --sclite-report FILE.")
    if args.utt2slide and not args.terms:
        raise UserError("--utt2slide only says whose terms are whose. Add --terms FILE.")
    inputs = [args.reference, args.hypothesis, args.utt2spk, args.terms, args.utt2slide]
    report = OutputFile(args.sclite_report, f"{args.hypothesis.name}.sclite", inputs) if args.sclite_report else None
    if report:
        report.check()
    references = read_texts(args.reference, column="reference")
    hypotheses = read_texts(args.hypothesis, references)
    if not any(references.values()):
        raise UserError(f"{args.reference} has no text to score against. Each line is an id, a space and the text.")
    check_ids(references, hypotheses, str(args.reference), str(args.hypothesis))
    warn_about_text(args.reference, references.values(), args.unit)
    warn_about_text(args.hypothesis, hypotheses.values(), args.unit)
    terms = read_terms(args.terms, args.utt2slide, references.keys()) if args.terms else None
    by_terms = None if terms is None else score_terms(references, hypotheses, terms, args.unit, args.fold)
    if args.fold:
        references, hypotheses = _fold(references, hypotheses, args.reference)
    result = score(references, hypotheses, args.unit)
    if result.missing:
        warn(
            f"{args.hypothesis} lacks {len(result.missing)} of {len(references)} ids, "
            f"which score as deletions: {name_some(result.missing, 20)}."
        )
    if report:
        speakers = read_texts(args.utt2spk, references, "speaker") if args.utt2spk else {}
        with report.writing() as scratch:
            write_sclite_report(references, hypotheses, args.unit, speakers, scratch)

    row = result.as_row() | (by_terms.as_row() if by_terms else {})
    if args.json:
        names = {"system": args.system or str(args.hypothesis), "set": args.set or str(args.reference)}
        print(json.dumps({**names, "condition": args.condition, **row}))
    else:
        measure, units = ("CER", "characters") if args.unit == "char" else ("WER", "words")
        print(
            f"{measure} {row['error_rate']:.2f} % (95 % interval {row['ci_low']:.2f} to {row['ci_high']:.2f}): "
            f"{row['sub']} sub, {row['del']} del, {row['ins']} ins in {row['ref_len']} {units}"
        )
        if by_terms:
            for part, name in (("term", "on terms"), ("rest", "on the rest")):
                rate = "" if row[f"{part}_error_rate"] is None else f" {row[f'{part}_error_rate']:.2f} %"
                print(f"{measure} {name}{rate}: {row[f'{part}_errors']} errors in {row[f'{part}_ref_len']} {units}")
            named = name_some((f"{term} ({key})" for key, term in by_terms.missed), 20)
            print(f"Missed {len(by_terms.missed)} of {by_terms.spoken} spoken terms{': ' * bool(named)}{named}")
    return 0


def _fold(references: dict[str, str], hypotheses: dict[str, str], path: Path) -> tuple[dict[str, str], dict[str, str]]:
    from espnet_ext.text.fold import fold_sides
    from espnet_ext.text.normalise import normalise

    said, heard, language = fold_sides(references, hypotheses)
    if not any(said.values()):
        raise UserError(f"{path} holds only punctuation. To score that, pass --no_fold.")
    sides = ((references, said), (hypotheses, heard))
    if changed := {key for written, folded in sides for key in written if folded[key] != normalise(written[key])}:
        kinds = {"zh": "punctuation, Chinese numbers and script", "en": "punctuation and English numbers"}
        print(
            f"Folding {kinds.get(language, 'punctuation')} changed {len(changed)} of {len(said)} utterances. "
            "Pass --no_fold to score them as written, as vsr1, avsr1 and hmm1 do.",
            file=sys.stderr,
        )
    return said, heard
