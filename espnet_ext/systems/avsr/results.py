"""Stage 11: the scores of every system under every condition."""

from espnet_ext.augment.conditions import CLEAN
from espnet_ext.datadir.set_names import DEV
from espnet_ext.systems.avsr.evaluation import Evaluation
from espnet_ext.systems.avsr.systems import SYSTEMS
from espnet_ext.systems.shared import results
from espnet_ext.systems.shared.results import PAIRING, Row, format_difference, table

# Each system, and those that it is meant to beat.
_RIVALS = {
    "av": ("audio", "video"),
    "control": ("av",),
    "pcd": ("audio", "video", "av", "control"),
    "pcd_oracle": ("pcd",),
}


class Results(results.Results[Evaluation]):
    def rivals(self, system: str) -> tuple[str, ...]:
        return _RIVALS.get(system, ())

    def tables(self, name: str, rows: list[Row]) -> list[str]:
        from espnet_ext.systems.avsr.plot import plot_results

        conditions = {key: each.design.distortions for key, each in self.evaluation.manifests(name).items()}
        plot_results(rows, conditions, self.measure, self.experiment.folder / f"results.{name}.png")
        by_condition = {condition: [row for row in rows if row["condition"] == condition] for condition in conditions}
        rates = ([condition, *(f"{row['error_rate']:.2f}" for row in own)] for condition, own in by_condition.items())
        lines = table(["condition", *self.systems(name)], rates)
        lines += [f"![{self.measure} by condition](<results.{name}.png>)", ""]
        if pairs := [
            f"{row['system']} less {rival}" for row in by_condition[rows[0]["condition"]] for rival in row["paired"]
        ]:
            cells = (
                [condition, *(format_difference(each) for row in own for each in row["paired"].values())]
                for condition, own in by_condition.items()
            )
            lines += [PAIRING, "", *table(["condition", *pairs], cells)]
        return lines

    def closing(self) -> list[str]:
        def line(system: str) -> list[object]:
            search, parameters = self.evaluation.chosen(system, CLEAN), self.evaluation.record(DEV).facts["parameters"]
            weights = (f"{each:g}" for each in (search.ctc_weight, search.lm_weight, search.penalty))
            return [f"{system}: {SYSTEMS[system].summary}", f"{parameters[SYSTEMS[system].phase]:,}", *weights]

        heading = ["system", "parameters", "CTC weight", "LM weight", "penalty"]
        return ["## Systems, with the search chosen on dev", "", *table(heading, map(line, self.systems(DEV)))]
