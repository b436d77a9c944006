"""Stages 9 and 10: the scores, and the packed models."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import read_json, write_json, write_text
from espnet_ext.inference.packed import Description, pack
from espnet_ext.scoring.errors import Score, paired_interval, score
from espnet_ext.scoring.sctk import sctk_available, write_sclite_report
from espnet_ext.systems.shared.experiment import made_by
from espnet_ext.systems.shared.packing import link_best
from espnet_ext.systems.vsr.decoding import read_tuning
from espnet_ext.systems.vsr.experiment import Experiment
from espnet_ext.systems.vsr.fusion import ROVER, is_fused
from espnet_ext.text.tokens import Tokens


def best_on_dev(experiment: Experiment) -> str:
    """The earlier system wins a tie."""
    return min(experiment.recipe.systems, key=lambda system: read_tuning(experiment, system)["dev_error_rate"])


def _outputs(experiment: Experiment, name: str) -> Iterator[tuple[str, Path]]:
    """The label and the transcript of each row of a set's table."""
    for system in experiment.recipe.systems:
        yield system, experiment.hypotheses(system, name)
        if read_tuning(experiment, system)["has_lm"]:
            yield f"{system}.no_lm", experiment.hypotheses(system, name, with_lm=False)
    if is_fused(experiment, name):
        yield ROVER, experiment.hypotheses(ROVER, name)


def _score_set(experiment: Experiment, name: str) -> dict[str, Score]:
    references, unit = experiment.references(name), experiment.recipe.unit
    speakers = {each.id: each.speaker for each in experiment.utterances(name)}
    scores = {}
    for label, path in _outputs(experiment, name):
        hypotheses = read_table(made_by("decode", path))
        if changed := sorted(hypotheses.keys() ^ references.keys()):
            raise UserError(f"{path} and the {name} set differ in {name_some(changed)}. Run --stage crop.")
        scores[label] = score(references, hypotheses, unit)
        if sctk_available():
            write_sclite_report(references, hypotheses, unit, speakers, path.with_name(f"{path.name}.sclite"))
    return scores


def _table(experiment: Experiment, name: str, scores: dict[str, Score], best: str) -> list[str]:
    lines = [
        f"## {name}",
        "",
        f"| system | {'WER' if experiment.recipe.unit == 'word' else 'CER'} % | 95 % interval | sub | del | ins | of |",
        "|---|---:|---:|---:|---:|---:|---:|",
    ]
    row_format = "| {} | {error_rate:.2f} | {ci_low:.1f} to {ci_high:.1f} | {sub} | {del} | {ins} | {ref_len} |"
    lines += [row_format.format(label, **each.as_row()) for label, each in scores.items()]
    if ROVER in scores:
        low, high = paired_interval(scores[ROVER], scores[best])
        difference = scores[ROVER].error_rate - scores[best].error_rate
        lines += ["", f"ROVER less {best}: {difference:+.2f} points (paired 95 % interval {low:+.1f} to {high:+.1f})."]
    if failures := read_table(experiment.decoded(best) / name / "failures.txt"):
        lines += [
            "",
            f"{len(failures)} clips could not be read and count as deletions: see `{best}/decode/{name}/failures.txt`.",
        ]
    return [*lines, ""]


def score_systems(experiment: Experiment) -> None:
    best = best_on_dev(experiment)
    lines = ["# Results", "", f"    {shlex.join(experiment.command)}", "", f"The best system on dev is {best}.", ""]
    rows = []
    for name in (DEV, *experiment.test_sets):
        if not experiment.references(name):
            lines += [f"## {name}", "", f"Unlabelled. The transcripts are in `*/decode/{name}/text`.", ""]
            continue
        scores = _score_set(experiment, name)
        rows += [
            {"system": label, "set": name, "condition": "clean", **each.as_row()} for label, each in scores.items()
        ]
        lines += _table(experiment, name, scores, best)
    lines += [
        "## Search settings, chosen on dev",
        "",
        "| system | CTC weight | LM weight | penalty |",
        "|---|---:|---:|---:|",
    ]
    for system in experiment.recipe.systems:
        chosen = read_tuning(experiment, system)["chosen"]["best"]
        lines.append("| {} | {ctc_weight:g} | {lm_weight:g} | {penalty:g} |".format(system, **chosen))
    report = "\n".join(lines) + "\n"
    write_json(experiment.folder / "results.json", rows)
    write_text(experiment.folder / "RESULTS.md", report)
    print(report, end="")


def pack_systems(experiment: Experiment) -> None:
    tokens = Tokens.load(made_by("tokens", experiment.tokens), experiment.recipe.tokens.type)
    for system in experiment.recipe.systems:
        search = read_tuning(experiment, system)["chosen"]["best"]
        crop = read_json(experiment.weights(system).with_name("crop.json"))
        description = Description(crop=crop, token_type=tokens.type, search=search)
        folder = experiment.folder / system / "packed"
        pack(folder, description, tokens, experiment.weights(system), experiment.weights("lm"))
    link_best(experiment, best_on_dev(experiment))
