"""Section 4.3 of the SPASC paper. Our other defaults are its settings."""

from ..accuracy.streams import from_folder
from ..speed.report import Report
from .scoring import replayed, spread

WINDOWS = {"kddcup99": 1000, "spam": 50, "hyperplanes": 500}
PUBLISHED = {
    "kddcup99": {"bayesian": "97.1", "heuristic": "94"},
    "spam": {"bayesian": "89.8", "heuristic": "90"},
    "hyperplanes": {"bayesian": "72.2", "heuristic": "71.9"},
}


def accuracy(folder):
    print("\nSPASC: accuracy (%), with 20% of labels\n")
    report = Report("stream     ", "window", "assignment", "paper", "ours               ")
    for stream in from_folder(folder, WINDOWS):
        window = WINDOWS[stream.name]
        for way, published in PUBLISHED[stream.name].items():
            scores = replayed(stream, window, learner="spasc", assignment=way, label_share=0.2)
            report.row(stream.name, str(window), way, published, spread(scores))
