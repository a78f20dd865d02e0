"""Accuracy against label share, clusters and pool size, like the SPASC paper's figures 7 to 15."""

from matplotlib.figure import Figure

from ..speed.report import note
from . import ours
from .streams import from_folder

WINDOWS = {"kddcup99": 1000, "spam": 50, "hyperplanes": 500, "recurring_planes": 500}
SETTINGS = {
    "label_share": (0.01, 0.05, 0.1, 0.2, 0.5, 1.0),
    "clusters": (2, 5, 10, 20, 50),
    "pool_size": (1, 2, 5, 10, 20),
}


def draw(folder, file):
    """The paper's learner gets the paper's windows."""
    figure = Figure(figsize=(13, 8), layout="constrained")
    grid = figure.subplots(len(SETTINGS), len(WINDOWS), sharey="col")
    for column, stream in zip(grid.T, from_folder(folder, WINDOWS), strict=True):
        paper = {"learner": "spasc", "window": WINDOWS[stream.name]}
        learners = {
            "spasc-plus": {},
            "spasc, Bayesian": paper,
            "spasc, heuristic": paper | {"assignment": "heuristic"},
        }
        column[0].set_title(stream.name)
        for axes, (setting, values) in zip(column, SETTINGS.items(), strict=True):
            note(f"{stream.name}: {setting}")
            for title, options in learners.items():
                scores = [ours.accuracy(stream, **options, **{setting: value}) for value in values]
                axes.plot(values, scores, marker="o", label=title)
            axes.set(xscale="log", xlabel="--" + setting.replace("_", "-"))
            axes.set_xticks(values, [f"{value:g}" for value in values])
            axes.minorticks_off()
            axes.grid(alpha=0.3)
    figure.supylabel("accuracy (%)")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(file, dpi=90)
