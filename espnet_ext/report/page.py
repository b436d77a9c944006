"""Fills the page's template. Every value passes through Jinja's escaping."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from espnet_ext.report import pictures
from espnet_ext.report.left_out import review_set, untrainable
from espnet_ext.report.run import Run
from espnet_ext.report.sets import describe_set
from espnet_ext.report.shared_sets import find_shared_sets
from espnet_ext.report.trainings import find_trainings
from espnet_ext.text.normalise import MEASURES

SIGNATURE = b'<meta name="generator" content="avsr report">'


def _shorten(text: str, most: int) -> str:
    """Keeps both ends: ids differ at the end, and a reason follows its path."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def _titles(runs: Sequence[Run]) -> list[str]:
    """The end of one folder's path, or what tells several apart."""
    folders = [run.folder.resolve() for run in runs]
    common = Path(os.path.commonpath([folder.parent for folder in folders]))
    ends = [folder.relative_to(common).parts if len(runs) > 1 else folder.parts[1:][-3:] for folder in folders]
    return ["/".join(end).encode(errors="replace").decode() for end in ends]  # a name need not be valid UTF-8


def _describe(run: Run, title: str, with_lips: bool) -> dict[str, Any]:
    trainings = find_trainings(run)
    return {
        "run": run,
        "title": title,
        "command": run.command(),
        "sets": [describe_set(run, name, with_lips) for name in run.held_out_sets],
        "trainings": trainings,
        "reviews": [review_set(run, name) for name in (*run.training_sets, *run.held_out_sets)],
        "untrainable": {each.name: untrainable(run, each.name) for each in trainings},
    }


def render(runs: Sequence[Run], with_lips: bool = True) -> str:
    environment = Environment(
        loader=PackageLoader("espnet_ext.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        shorten=_shorten,
        thousands="{:,}".format,
        curves=pictures.curves,
        speaker_histogram=pictures.speaker_histogram,
    )
    experiments = [_describe(run, title, with_lips) for run, title in zip(runs, _titles(runs), strict=True)]
    shared = find_shared_sets([each["sets"] for each in experiments], [run.best for run in runs])
    return environment.get_template("page.html").render(
        experiments=experiments, shared_sets=shared, with_lips=with_lips, measures=MEASURES
    )
