"""The picture of a set's results: a panel for each family of conditions that differ only in SNR or in mu."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from espnet_ext.augment.distortion import Distortion
from espnet_ext.files import replacing

Row = Mapping[str, Any]
# Okabe and Ito's colours, which colour-blind readers can tell apart; the marks differ too.
_LOOKS: dict[str, dict[str, Any]] = {
    "audio": {"color": "#E69F00", "marker": "v"},
    "video": {"color": "#56B4E9", "marker": "^"},
    "av": {"color": "#000000", "marker": "o"},
    "control": {"color": "#999999", "marker": "s"},
    "pcd": {"color": "#D55E00", "marker": "D"},
    "pcd_oracle": {"color": "#009E73", "marker": "x"},
}
_STREAMS = {"audio": "the audio", "video": "the video", "either": "either stream", "both": "both streams"}
_KINDS = {"replace": "replaced span", "drop": "dropped frames"}
_TICKS = (0, 1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200)
_COLUMNS = 3


@dataclass
class _Panel:
    title: str
    axis: str
    points: list[tuple[float, str, str]] = field(default_factory=list)  # the order, the label and the condition
    is_series: bool = True


def _place(name: str, distortions: Sequence[Distortion]) -> tuple[_Panel, tuple[float, str, str]] | None:
    """A condition's panel and its point there, if it lies on an axis."""
    if len(distortions) != 1 or isinstance((only := distortions[0]).mu, tuple) or len(only.snr_db) > 1:
        return None
    kinds = (only.audio_kinds if only.streams != "video" else ()) + (
        only.video_kinds if only.streams != "audio" else ()
    )
    title = f"{', '.join(_KINDS.get(kind, kind) for kind in dict.fromkeys(kinds))} in {_STREAMS[only.streams]}"
    title += f", eta {only.eta:g}" if only.eta < 100 or only.streams == "either" else ""
    if only.added_sounds and only.mu == 100:
        return _Panel(title, "SNR (dB)"), (-only.snr_db[0], f"{only.snr_db[0]:g}", name)
    title += f", {only.snr_db[0]:g} dB" if only.added_sounds else ""
    return _Panel(title, "mu (% of frames)"), (only.mu, f"{only.mu:g}", name)


def _panels(conditions: Mapping[str, Sequence[Distortion]]) -> list[_Panel]:
    series: dict[tuple[str, str], _Panel] = {}
    for name, distortions in conditions.items():
        if placed := _place(name, distortions):
            panel, point = placed
            series.setdefault((panel.title, panel.axis), panel).points.append(point)
    panels = [
        panel for panel in series.values() if len({label for _, label, _ in panel.points}) == len(panel.points) > 1
    ]
    shown = {name for panel in panels for _, _, name in panel.points}
    clean = [(-np.inf, name, name) for name, distortions in conditions.items() if not distortions]
    others = [(0.0, name, name) for name, distortions in conditions.items() if distortions and name not in shown]
    for panel in panels:
        panel.points = clean + sorted(panel.points)
    if others or not panels:
        panels.append(_Panel("other conditions" if panels else "", "", clean + others, is_series=False))
    return panels


def _draw(axes: Axes, panel: _Panel, rows: Mapping[tuple[str, str], Row], systems: Sequence[str]) -> None:
    places = np.arange(len(panel.points))
    for number, system in enumerate(systems):
        own = [rows[system, condition] for _, _, condition in panel.points]
        rates, lows, highs = (np.array([row[key] for row in own]) for key in ("error_rate", "ci_low", "ci_high"))
        # Side by side, so that no interval hides another.
        shifted = places + (number - (len(systems) - 1) / 2) * (0.04 if panel.is_series else 0.1)
        line = "none" if not panel.is_series else "--" if system in ("audio", "video") else "-"
        axes.plot(shifted, rates, label=system, linestyle=line, markersize=4.5, linewidth=1.3, **_LOOKS[system])
        axes.vlines(shifted, lows, highs, color=_LOOKS[system]["color"], linewidth=0.8, alpha=0.6)
    slant: dict[str, Any] = {} if panel.is_series else {"rotation": 20, "horizontalalignment": "right"}
    axes.set_xticks(places, [label for _, label, _ in panel.points], **slant)
    axes.set_title(panel.title, fontsize="medium")
    axes.set_xlabel(panel.axis)
    axes.grid(axis="y", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def plot_results(rows: Sequence[Row], conditions: Mapping[str, Sequence[Distortion]], measure: str, path: Path) -> None:
    panels, systems = _panels(conditions), list(dict.fromkeys(row["system"] for row in rows))
    lines = -(-len(panels) // _COLUMNS)
    columns = -(-len(panels) // lines)
    top = 1.05 * max(1.0, *(row["ci_high"] for row in rows))
    with style.context("default"):  # so that a user's matplotlibrc changes nothing
        figure = Figure(figsize=(max(7.5, 4.2 * columns), 3.6 * lines + 0.6), layout="constrained")
        for number, panel in enumerate(panels):
            axes = figure.add_subplot(lines, columns, number + 1)
            _draw(axes, panel, {(row["system"], row["condition"]): row for row in rows}, systems)
            # A single damaged stream makes ten times the errors of the rest, which a linear axis would flatten.
            axes.set_yscale("function", functions=(lambda rate: np.sqrt(np.maximum(rate, 0)), np.square))
            axes.set_yticks([tick for tick in _TICKS if tick <= top])
            axes.set_ylim(0, top)
        figure.supylabel(f"{measure} % (square-root scale), with 95 % intervals", fontsize="medium")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(systems), frameon=False)
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=110)
