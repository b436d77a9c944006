"""Stage 13: the paper's Tables 1 and 2 for each set and grammar, the stream weights, and paired intervals."""

from collections.abc import Sequence

from espnet_ext.systems.hmm.evaluation import Evaluation
from espnet_ext.systems.hmm.systems import BASELINE, FIXED_READINGS, MODELS, READINGS, Adaptation, System
from espnet_ext.systems.shared import results
from espnet_ext.systems.shared.results import PAIRING, Row, format_difference, table

_ORDERS: dict[Adaptation, str] = {"after": "first", "before": "second"}
_ORDERS_TOLD = (
    "First: the transforms are estimated with the model itself (`mpe_j_fmllr_av`). "
    "Second: with the baseline, and applied before the model (`fmllr_mpe_j_av`)."
)


def rivals(system: System) -> list[System]:
    """Those that it is meant to beat."""
    if system.reading in ("a", "v"):
        found = [system._replace(model=BASELINE, adaptation=_for_baseline(system))]
    elif system.reading != "av":
        found = [system._replace(reading=each) for each in ("av", "av_tuned")]
    elif system.adaptation == "none" and system.model == BASELINE:
        found = [system._replace(reading=each) for each in ("a", "v")]
    else:
        separate = system._replace(model=system.model.split("_")[0])
        baselines = (system._replace(model=BASELINE, adaptation=each) for each in (_for_baseline(system), "none"))
        found = [separate, *baselines]
    return [each for each in dict.fromkeys(found) if each != system]


def _for_baseline(system: System) -> Adaptation:
    return "none" if system.adaptation == "none" else "before"


class _Tables:
    """Of one set and grammar."""

    def __init__(self, rows: Sequence[Row], grammar: str) -> None:
        self.rows, self.grammar = {(row["system"], row["condition"]): row for row in rows}, grammar
        self.conditions = list(dict.fromkeys(row["condition"] for row in rows))

    def cell(self, system: System, condition: str) -> str:
        row = self.rows.get((system._replace(grammar=self.grammar).name, condition))
        if not row:
            return ""
        tuned = f" (at {row['search']['audio_weight']:g})" if system.reading == "av_tuned" else ""
        return f"{row['error_rate']:.2f}{tuned}"

    @staticmethod
    def filled(title: Sequence[str], heading: Sequence[str], lines: Sequence[Sequence[str]]) -> list[str]:
        """Without the rows and columns that have no figure, and nothing at all if none has."""
        lines = [line for line in lines if any(line[1:])]
        columns = [column for column in zip(heading, *lines, strict=True) if any(column[1:])]
        kept = list(zip(*columns, strict=True))
        return [*title, "", *table(kept[0], kept[1:])] if lines else []

    def unadapted(self) -> list[str]:
        columns = [(condition, reading) for condition in self.conditions for reading in FIXED_READINGS]
        return self.filled(
            ["Table 1: maximum likelihood, MPE and fMPE."],
            ["model", *(f"{condition} {reading.upper()}" for condition, reading in columns)],
            [
                [model, *(self.cell(System(model, reading), condition) for condition, reading in columns)]
                for model in MODELS
            ],
        )

    def adapted(self, condition: str) -> list[str]:
        columns = [(order, reading) for order in _ORDERS for reading in FIXED_READINGS]
        lines = []
        for model in MODELS:
            systems = (System(model, reading, "before" if model == BASELINE else order) for order, reading in columns)
            lines.append([model, *(self.cell(system, condition) for system in systems)])
        heading = ["model", *(f"{_ORDERS[order]} {reading.upper()}" for order, reading in columns)]
        return self.filled([f"Table 2: with fMLLR, {condition}."], heading, lines)

    def weights(self, systems: Sequence[System]) -> list[str]:
        varied = dict.fromkeys(each._replace(reading="av") for each in systems if each.reading not in FIXED_READINGS)
        shown = [each._replace(reading=reading) for each in varied for reading in READINGS]
        return self.filled(
            ["Stream weights: fixed, tuned on dev, and following reliability."],
            ["system", *self.conditions],
            [[each.name, *(self.cell(each, condition) for condition in self.conditions)] for each in shown],
        )

    def pairs(self, systems: Sequence[System]) -> list[str]:
        """Those of a single stream are in results.json alone, unless there is no other."""
        shown = [each for each in systems if len(each.streams) > 1] or systems
        lines = []
        for system in shown:
            paired = [self.rows[system.name, condition]["paired"] for condition in self.conditions]
            for rival in paired[0]:
                lines.append([f"{system.name} less {rival}", *(format_difference(each[rival]) for each in paired)])
        return self.filled([PAIRING], ["", *self.conditions], lines)


class Results(results.Results[Evaluation]):
    def systems(self, name: str) -> list[str]:
        return [each.name for each in self.experiment.systems]

    def rivals(self, system: str) -> list[str]:
        return [each.name for each in rivals(self.evaluation.named[system])]

    def details(self, name: str, condition: str, system: str) -> Row:
        return {"search": self.evaluation.stage_with(system).record(name).searches[f"{system} {condition}"]}

    def tables(self, name: str, rows: list[Row]) -> list[str]:
        lines = [_ORDERS_TOLD, ""] if self.evaluation.adapts else []
        for place, grammar in enumerate(self.experiment.recipe.grammars):
            tables = _Tables(rows, grammar if place else "")
            systems = [each for each in self.experiment.systems if each.grammar == tables.grammar]
            lines += [f"### {name}, {grammar}", "", *tables.unadapted()]
            lines += [line for condition in tables.conditions for line in tables.adapted(condition)]
            lines += [*tables.weights(systems), *tables.pairs(systems)]
        return lines
