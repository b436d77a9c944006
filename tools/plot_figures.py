"""Draw the manual's plot of the HMM on GRID from its published figures, in docs/figures."""

import csv
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure

FIGURES = Path(__file__).parents[1] / "docs/figures"


def main() -> None:
    rows = csv.DictReader((FIGURES / "grid_hmm1.csv").read_text().splitlines())
    tables = {title: list(cells) for title, cells in groupby(rows, key=lambda row: row["table"])}
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    figure.suptitle("Test WER in percent")
    grid = figure.add_gridspec(len(tables), 1)
    for place, (title, cells) in enumerate(tables.items()):
        part = figure.add_subfigure(grid[place])
        part.suptitle(title, x=0.01, ha="left", weight="bold")
        columns = list(dict.fromkeys(cell["column"] for cell in cells))
        for axes, column in zip(part.subplots(1, len(columns), sharex=True, sharey=True), columns, strict=True):
            rates = {cell["model"]: float(cell["wer"]) for cell in cells if cell["column"] == column}
            colour = {"A": "#e69f00", "V": "#56b4e9", "AV": "#555555"}[column.split()[-1]]
            axes.bar_label(axes.barh(list(rates), list(rates.values()), color=colour), fmt="%.2f", padding=2)
            axes.set(xlim=(0, 1.4 * max(float(cell["wer"]) for cell in cells)), xticks=[], ylim=(6.6, -0.6))
            axes.set_title(column, loc="left", size=10)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(FIGURES / "grid_hmm1.png", dpi=90)


if __name__ == "__main__":
    main()
