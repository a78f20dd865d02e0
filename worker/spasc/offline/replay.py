"""A back-test from start to finish, with each output that was asked for."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spasc.errors import SpascError, UsageError
from spasc.offline.backtest import Backtest
from spasc.offline.options import ReplayOptions
from spasc.offline.population import Population
from spasc.offline.predictions import PredictionsFile
from spasc.offline.progress import progress_bar
from spasc.offline.scores import Ranking, Scores
from spasc.offline.source import Source
from spasc.offline.vocabulary import label_text
from spasc.state.priors import read_prior, write_prior
from spasc.state.snapshots import save_models


def replay(file: Path, options: ReplayOptions) -> dict[str, Any]:
    """Return the summary. No file is written unless the whole input could be read."""
    _check_outputs(file, options)
    source, scores = Source(file, options), Scores()
    classes, ranking, timeline = source.classes, None, None
    if options.positive_label is not None:
        code = classes[options.positive_label]
        ranking = Ranking(label_text(classes.labels[code]), code)
    if options.plot:
        from spasc.offline import plots

        plots.check_format(options.plot)
        timeline = plots.Timeline()
    engine = options.engine()
    backtest = Backtest(
        source, engine, read_prior(options.prior, engine) if options.prior else None
    )
    population = Population(engine, classes, options.seed)
    with tempfile.TemporaryFile() as spool, _explaining_write_errors():
        predictions = PredictionsFile(spool, classes, options.probabilities)
        listeners = [scores, ranking, timeline, predictions if options.predictions else None]
        with progress_bar("Replaying") as show:
            for result in backtest.results():
                for listener in filter(None, listeners):
                    listener.add(result)
                if options.save_prior:
                    population.add(result.turn)
                show(result.turn.events.progress, result.turn.events.end)
        source.log_doubts()
        summary = scores.summary(backtest)
        if ranking:
            if ranking.text not in summary["classes"]:
                known = ", ".join(list(summary["classes"])[:20])
                raise UsageError(f"No row has the label {ranking.text!r}. The labels: {known}.")
            summary["positive"] = ranking.summary()
        if options.predictions:
            predictions.save(options.predictions)
        if options.plot and timeline:
            title = f"{file.name}: {options.learner}"
            plots.draw(options.plot, title, timeline, source.streams.ids, scores.drifts, ranking)
        if options.save_prior:
            write_prior(options.save_prior, engine, population.learn())
        if options.save_state:
            save_models(options.save_state, backtest.shard)
    return summary


def _check_outputs(file: Path, options: ReplayOptions) -> None:
    """Before the work, not after it."""
    taken = {path.resolve() for path in (file, options.prior) if path}
    outputs = options.predictions, options.plot, options.save_prior, options.save_state
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(
                f"{path} is named twice, and would be overwritten. Choose another name."
            )
        taken.add(path.resolve())
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise UsageError(f"Cannot write {path}: {cause}.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"Cannot write {path}: permission denied.")


@contextlib.contextmanager
def _explaining_write_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SpascError(f"Cannot write the results: {error}.") from None
