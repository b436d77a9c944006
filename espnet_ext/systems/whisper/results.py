"""Stage 11: the scores of every system under every condition."""

from collections.abc import Iterator, Sequence
from functools import cache

from espnet_ext.datadir.tables import read_table
from espnet_ext.inference.packed import read_whisper
from espnet_ext.lips.store import CropStore
from espnet_ext.scoring.errors import paired_difference, pooled, score
from espnet_ext.scoring.terms import TermScore, score_terms
from espnet_ext.systems.shared import results
from espnet_ext.systems.shared.results import PAIRING, Row, format_difference, table
from espnet_ext.systems.whisper.evaluation import Evaluation
from espnet_ext.systems.whisper.models import model_folder
from espnet_ext.systems.whisper.paper_tables import MIXED_RATE, paper_tables
from espnet_ext.systems.whisper.systems import System
from espnet_ext.text.normalise import MEASURES


def _percent(rate: float | None) -> str:
    return "" if rate is None else f"{rate:.2f}"


def _rates_table(rows: Sequence[Row], measure: str) -> list[str]:
    heading = ["system", measure, "sub", "del", "ins"]
    lines = [[row["system"], _percent(row["error_rate"]), row["sub"], row["del"], row["ins"]] for row in rows]
    if MIXED_RATE in rows[0]:
        heading.append(MEASURES["mixed"][0])
        for line, row in zip(lines, rows, strict=True):
            line.append(_percent(row[MIXED_RATE]))
    if "terms_spoken" in rows[0]:
        heading += ["on terms", "on the rest", f"terms missed of {rows[0]['terms_spoken']}"]
        for line, row in zip(lines, rows, strict=True):
            line += [_percent(row["term_error_rate"]), _percent(row["rest_error_rate"]), row["terms_missed"]]
    return table(heading, lines)


def _pairs_table(rows: Sequence[Row], measure: str) -> list[str]:
    columns = {"paired": measure} | ({"paired_on_terms": "on terms"} if rows[0].get("term_ref_len") else {})
    lines = [
        [f"{row['system']} less {rival}", *(format_difference(row[key][rival]) for key in columns)]
        for row in rows
        for rival in row["paired"]
    ]
    return [PAIRING, "", *table(["systems", *columns.values()], lines)] if lines else []


def _cuts(rows: Sequence[Row]) -> list[str]:
    if not (counts := [f"{row['cut']} of {row['system']}" for row in rows if row["cut"]]):
        return []
    record = f"`decode/{rows[0]['set']}/record.json`"
    return [f"Transcripts that a loop or the length bound cut short: {', '.join(counts)}. See {record}.", ""]


class Results(results.Results[Evaluation]):
    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self._term_score = cache(self._score_terms)

    def rivals(self, system: str) -> list[str]:
        return [each.name for each in System.named(system).rivals()]

    def _score_terms(self, name: str, condition: str, system: str) -> TermScore:
        """Always those of the clip's own slide, whatever the system was given."""
        evaluation = self.evaluation
        draws = [
            score_terms(evaluation.references(name), each, evaluation.slides(name).terms, evaluation.unit)
            for each in evaluation.hypotheses(name, condition, system)
        ]
        return TermScore(
            pooled([each.on_terms for each in draws]),
            pooled([each.on_rest for each in draws]),
            sum(each.spoken for each in draws),
            [missed for each in draws for missed in each.missed],
        )

    def _mixed_rate(self, name: str, condition: str, system: str) -> float:
        references, draws = self.evaluation.references(name), self.evaluation.hypotheses(name, condition, system)
        return pooled([score(references, each, "mixed", self.evaluation.FOLDS) for each in draws]).error_rate

    def details(self, name: str, condition: str, system: str) -> Row:
        always: Row = {"cut": len(self.evaluation.record(name).cut[f"{system} {condition}"])}
        if self.evaluation.unit == "han":  # which is blind to the words in other scripts
            always[MIXED_RATE] = self._mixed_rate(name, condition, system)
        if not any(self.evaluation.slides(name).terms.values()):
            return always
        own = self._term_score(name, condition, system)
        rivals = [each for each in self.rivals(system) if each in self.systems(name) and own.on_terms.total.ref_len]
        paired = {
            each: paired_difference(own.on_terms, self._term_score(name, condition, each).on_terms)._asdict()
            for each in rivals
        }
        return own.as_row() | {"paired_on_terms": paired} | always

    def _remarks(self, name: str) -> Iterator[str]:
        evaluation, experiment = self.evaluation, self.experiment
        yield from evaluation.omissions(name)
        if any(read_whisper(model_folder(experiment, System.named(each).model)).crop for each in self.systems(name)):
            store, failures = CropStore(experiment.crops(name)), read_table(evaluation.failures_path(name, ""))
            if count := sum(not (store.has_lips(clip) or clip in failures) for clip in store.frame_counts):
                yield f"{count} clips have no lips, and every system read them by their sound."
        if (texts := evaluation.slides(name).texts) and (bare := len(experiment.utterances(name)) - len(texts)):
            yield f"{bare} clips have no slide, or one that could not be read: see `slides/{name}/`."

    def tables(self, name: str, rows: list[Row]) -> list[str]:
        lines, measure = [line for remark in self._remarks(name) for line in (remark, "")], self.measure
        for condition in self.evaluation.manifests(name):
            own = [row for row in rows if row["condition"] == condition]
            lines += [
                f"### {name}, {condition}",
                "",
                *_rates_table(own, measure),
                *_cuts(own),
                *_pairs_table(own, measure),
            ]
            lines += paper_tables(own, measure, self.experiment.recipe.published)
        return lines

    def closing(self) -> list[str]:
        recipe = self.experiment.recipe
        lines = ["## Systems", "", f"They start from {recipe.whisper or 'a small Whisper with random weights'}.", ""]
        return [*lines, *(f"- `{each.name}`: {each.summary}" for each in recipe.compared), ""]
