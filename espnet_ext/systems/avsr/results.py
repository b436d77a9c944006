"""Stage 11: the scores of every system under every condition."""

from collections.abc import Iterator, Sequence

from espnet_ext.datadir.set_names import DEV
from espnet_ext.datadir.tables import read_table
from espnet_ext.scoring.errors import Score, pooled, score
from espnet_ext.systems.avsr.decoding import Record, read_records
from espnet_ext.systems.avsr.experiment import Experiment
from espnet_ext.systems.avsr.systems import SYSTEMS
from espnet_ext.systems.shared import comparison
from espnet_ext.systems.shared.comparison import Row, table

# Each system, and those that it is meant to beat.
_RIVALS = {
    "av": ("audio", "video"),
    "control": ("av",),
    "pcd": ("audio", "video", "av", "control"),
    "pcd_oracle": ("pcd",),
}


def _score(experiment: Experiment, name: str, condition: str, system: str, draws: Sequence[int]) -> Score:
    found = comparison.read_hypotheses(experiment, name, condition, system, draws)
    return pooled([score(experiment.references(name), each, experiment.recipe.unit) for each in found])


def _rows(experiment: Experiment, name: str, record: Record) -> Iterator[Row]:
    for condition in experiment.conditions(name):
        design = record.conditions[condition]
        scores: dict[str, Score] = {
            each: _score(experiment, name, condition, each, design.draws) for each in experiment.recipe.systems
        }
        yield from comparison.compared_rows(name, condition, design, scores, lambda each: _RIVALS.get(each, ()))


def _set_section(experiment: Experiment, name: str, rows: list[Row], measure: str) -> list[str]:
    by_condition: dict[str, list[Row]] = {}
    for row in rows:
        by_condition.setdefault(row["condition"], []).append(row)
    lines = comparison.describe_rates(experiment, name, rows)
    lines += table(
        ["condition", *experiment.recipe.systems],
        ([condition, *(f"{row['error_rate']:.2f}" for row in own)] for condition, own in by_condition.items()),
    )
    lines += [f"![{measure} by condition](<results.{name}.png>)", ""]
    if pairs := [
        f"{row['system']} less {rival}" for row in next(iter(by_condition.values())) for rival in row["paired"]
    ]:
        cell = comparison.format_difference
        lines += [comparison.PAIRING, ""]
        lines += table(
            ["condition", *pairs],
            (
                [condition, *(cell(each) for row in own for each in row["paired"].values())]
                for condition, own in by_condition.items()
            ),
        )
    lines += comparison.describe_noise(rows)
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
    return ["## Systems, with the search chosen on dev", "", *table(heading, map(line, experiment.recipe.systems))]


def score_systems(experiment: Experiment) -> None:
    from espnet_ext.systems.avsr.plot import plot_results

    records = read_records(experiment, experiment.test_sets)
    measure, lines, all_rows = comparison.measure_of(experiment), [], []
    for name, record in records.items():
        lines += [f"## {name}", ""]
        if not experiment.references(name):
            lines += comparison.describe_unlabelled(name)
            continue
        rows = list(_rows(experiment, name, record))
        conditions = {each: record.conditions[each].distortions for each in experiment.conditions(name)}
        plot_results(rows, conditions, measure, experiment.folder / f"results.{name}.png")
        lines += _set_section(experiment, name, rows, measure)
        all_rows += rows
    comparison.publish(experiment, [*lines, *_systems_section(experiment, records[DEV])], all_rows)
