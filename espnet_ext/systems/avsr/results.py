"""Stage 11: the scores of every system under every condition."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from espnet_ext.datadir.tables import read_table
from espnet_ext.errors import UserError, name_some
from espnet_ext.files import write_json, write_text
from espnet_ext.scoring.errors import Score, paired_interval, pooled, score
from espnet_ext.systems.avsr.decoding import Record, read_records
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.systems import SYSTEMS
from espnet_ext.systems.shared.experiment import DEV, made_by

Row = dict[str, Any]
# Each system, and those that it is meant to beat.
_RIVALS = {"av": ("audio", "video"), "control": ("av",), "pcd": ("av", "control"), "pcd_oracle": ("pcd",)}


def _score(experiment: Experiment, name: str, condition: str, system: str, draws: Sequence[int]) -> Score:
    references, scores = experiment.references(name), []
    for draw in draws:
        path = made_by("decode", experiment.hypotheses(name, condition, system, draw))
        hypotheses = read_table(path)
        if changed := sorted(hypotheses.keys() ^ references.keys()):
            raise UserError(f"{path} and the {name} set differ in {name_some(changed)}. Run --stage crop.")
        scores.append(score(references, hypotheses, experiment.recipe.unit))
    return pooled(scores)


def _difference(ours: Score, theirs: Score) -> dict[str, float]:
    low, high = paired_interval(ours, theirs)
    return {"difference": ours.error_rate - theirs.error_rate, "ci_low": low, "ci_high": high}


def _rows(experiment: Experiment, name: str, record: Record) -> Iterator[Row]:
    for condition in experiment.conditions(name):
        design = record.conditions[condition]
        scores = {each: _score(experiment, name, condition, each, design.draws) for each in experiment.recipe.systems}
        for system, own in scores.items():
            yield {
                "system": system,
                "set": name,
                "condition": condition,
                **own.as_row(),
                "paired": {each: _difference(own, scores[each]) for each in _RIVALS.get(system, ()) if each in scores},
                "draws": len(design.draws),
                "seed": design.seed,
                "noise_hash": design.noise_hash,
            }


def _table(heading: Sequence[str], lines: Iterable[Sequence[object]]) -> list[str]:
    cells = [heading, ["---", *["---:"] * (len(heading) - 1)], *lines]
    return [*(f"| {' | '.join(map(str, line))} |" for line in cells), ""]


def _set_section(experiment: Experiment, name: str, rows: list[Row], measure: str) -> list[str]:
    by_condition: dict[str, list[Row]] = {}
    for row in rows:
        by_condition.setdefault(row["condition"], []).append(row)
    draws = max(row["draws"] for row in rows)
    pooling = f", pooling {draws} draws of each distortion (seed {rows[0]['seed']})" if draws > 1 else ""
    lines = [f"{measure} in percent on {len(experiment.references(name))} utterances{pooling}.", ""]
    lines += _table(
        ["condition", *experiment.recipe.systems],
        ([condition, *(f"{row['error_rate']:.2f}" for row in own)] for condition, own in by_condition.items()),
    )
    lines += [f"![{measure} by condition](<results.{name}.png>)", ""]
    if pairs := [
        f"{row['system']} less {rival}" for row in next(iter(by_condition.values())) for rival in row["paired"]
    ]:
        cell = "{difference:+.2f} ({ci_low:+.1f} to {ci_high:+.1f})".format_map
        lines += [
            "Differences in points, with paired 95 % intervals. They resample utterances, each with its draws.",
            "",
        ]
        lines += _table(
            ["condition", *pairs],
            (
                [condition, *(cell(each) for row in own for each in row["paired"].values())]
                for condition, own in by_condition.items()
            ),
        )
    if noise_hash := next(filter(None, (row["noise_hash"] for row in rows)), None):
        lines += [f"The hash of the noise list is `{noise_hash}`.", ""]
    if failures := read_table(experiment.decoded(name) / "failures.txt"):
        lines += [
            f"{len(failures)} clips lack a stream, or could not be read. What a system cannot read counts as "
            f"deletions: see `decode/{name}/failures.txt`.",
            "",
        ]
    return lines


def _systems_section(experiment: Experiment, record: Record) -> list[str]:
    def line(system: str) -> list[object]:
        decoded = record.systems[system]
        weights = (decoded.search.ctc_weight, decoded.search.lm_weight, decoded.search.penalty)
        return [f"{system}: {SYSTEMS[system].summary}", f"{decoded.parameters:,}", *(f"{each:g}" for each in weights)]

    heading = ["system", "parameters", "CTC weight", "LM weight", "penalty"]
    return ["## Systems, with the search chosen on dev", "", *_table(heading, map(line, experiment.recipe.systems))]


def score_systems(experiment: Experiment) -> None:
    from espnet_ext.systems.avsr.plot import plot_results

    records = read_records(experiment, experiment.test_sets)
    measure = "WER" if experiment.recipe.unit == "word" else "CER"
    lines, all_rows = ["# Results", "", f"    {shlex.join(experiment.command)}", ""], []
    for name, record in records.items():
        lines += [f"## {name}", ""]
        if not experiment.references(name):
            lines += [f"Unlabelled. The transcripts are in `decode/{name}/clean/`.", ""]
            continue
        rows = list(_rows(experiment, name, record))
        conditions = {each: record.conditions[each].distortions for each in experiment.conditions(name)}
        plot_results(rows, conditions, measure, experiment.folder / f"results.{name}.png")
        lines += _set_section(experiment, name, rows, measure)
        all_rows += rows
    report = "\n".join([*lines, *_systems_section(experiment, records[DEV])])
    write_json(experiment.folder / "results.json", all_rows)
    write_text(experiment.folder / "RESULTS.md", report)
    print(report, end="")
