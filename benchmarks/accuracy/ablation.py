"""What each part of `spasc-plus` adds."""

import numpy as np

from spasc.learners.plus import workspace as parts

from ..speed.report import Report
from . import ours

UNLABELLED = (parts.TREND, parts.RUN)
LEFT_OUT = {
    "the pool": (parts.POOL,),
    "mirrors": (parts.MIRRORS,),
    "linear": (parts.LINEAR,),
    "word regression": (parts.WORDS,),
    "naive Bayes": (parts.BAYES,),
    "forest": (parts.FOREST,),
    "neighbours": (parts.NEIGHBOURS,),
    "tracker": (parts.TRACKER,),
    "base rates": (parts.BASE_RATE,),
    "last labels": (parts.LAST_LABELS,),
    "trends": (parts.TREND,),
    "runs": (parts.RUN,),
}


def each_part(scored, others, mails):
    print("\nPoints of accuracy lost without a part\n")
    streams = scored + others
    report = Report("without         ", "scored", "others", "text ", f"{'most on':48}")
    whole = _accuracies(streams)
    on_text = ours.accuracy(mails, text_column="text")
    for title, without in LEFT_OUT.items():
        lost = whole - _accuracies(streams, without=without)
        lost_on_text = on_text - ours.accuracy(mails, text_column="text", without=without)
        means = lost[: len(scored)].mean(), lost[len(scored) :].mean(), lost_on_text
        report.row(title, *(f"{mean:.2f}" for mean in means), _most(streams, lost))


def unlabelled_events(streams):
    print("\nPoints that unlabelled events add, beyond the scaler\n")
    report = Report("labels", "with  ", "without", "gain", f"{'most on':48}")
    for share in (0.01, 0.05, 0.2):
        whole = _accuracies(streams, range(5), label_share=share)
        blind = _accuracies(streams, range(5), label_share=share, without=UNLABELLED)
        means = whole.mean(), blind.mean(), (whole - blind).mean()
        report.row(
            f"{share:.0%}", *(f"{mean:.2f}" for mean in means), _most(streams, whole - blind)
        )


def _accuracies(streams, seeds=None, **options):
    return np.array([ours.accuracy(stream, seeds, **options) for stream in streams])


def _most(streams, lost):
    return ", ".join(f"{streams[i].name} {lost[i]:.1f}" for i in np.argsort(-lost)[:3])
