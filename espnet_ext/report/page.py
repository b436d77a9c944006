"""Fills the page's template. Every value passes through Jinja's escaping."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from espnet_ext.report import pictures
from espnet_ext.report.left_out import review_set, too_short
from espnet_ext.report.run import Run
from espnet_ext.report.sets import describe_set
from espnet_ext.report.trainings import find_trainings

SIGNATURE = b'<meta name="generator" content="avsr report">'


def _shorten(text: str, most: int) -> str:
    """Keeps both ends: ids differ at the end, and a reason follows its path."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def render(run: Run, with_lips: bool = True) -> str:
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
    trainings = find_trainings(run)
    return environment.get_template("page.html").render(
        run=run,
        # A folder's name need not be valid UTF-8.
        title="/".join(run.folder.resolve().parts[1:][-3:]).encode(errors="replace").decode(),
        command=run.command(),
        sets=[describe_set(run, name, with_lips) for name in run.held_out_sets],
        with_lips=with_lips,
        trainings=trainings,
        reviews=[review_set(run, name) for name in (*run.training_sets, *run.held_out_sets)],
        too_short={each.name: too_short(run, each.name) for each in trainings},
    )
