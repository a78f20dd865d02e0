"""Writes dashboards/spasc.json. Run `python deploy/grafana/build.py` after a change here.

Ratios are sums over sums, and quantiles come from summed buckets, so each figure is right for
any number of workers.
"""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

OUTPUT = Path(__file__).parent / "dashboards" / "spasc.json"
SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${source}")
ENOUGH_LABELS = 30
SHARE = "percentunit"


def series(metric, *matchers):
    selectors = ", ".join(['job="$job"', *matchers])
    return f"spasc_{metric}{{{selectors}}}"


def summed(expression, by):
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def total(gauge, by=""):
    return summed(series(gauge), by)


def rate(counter, by=""):
    return summed(f"rate({series(counter)}[$__rate_interval])", by)


def ratio(part, whole, by=""):
    return f"{rate(part, by)} / {rate(whole, by)}"


def quantile(share, histogram):
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', 'le')})"


def quantiles(histogram):
    return {f"p{percent}": quantile(percent / 100, histogram) for percent in (50, 90, 99)}


def by_stream(gauge, *matchers):
    """While a shard moves, two workers may report its stream."""
    return f"max by (stream) ({series(gauge, *matchers)})"


def selected(gauge):
    return {"{{stream}}": by_stream(gauge, 'stream=~"$stream"')}


def query(expression, number=0):
    return prometheus.Dataquery().ref_id(chr(ord("A") + number)).expr(expression)


def described(panel, title, description, unit):
    return panel.title(title).description(description).unit(unit).datasource(SOURCE)


def figure(title, description, expression, unit="short"):
    plain = dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("text")
    return (
        described(stat.Panel(), title, description, unit)
        .with_target(query(expression).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_scheme(plain)
        .span(4)
        .height(4)
    )


def graph(title, description, lines, unit="short"):
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = described(timeseries.Panel(), title, description, unit).legend(legend).min(0)
    for number, (name, expression) in enumerate(lines.items()):
        panel.with_target(query(expression, number).legend_format(name).range())
    return panel.span(8).height(8)


def ranking(title, description, expression, column, unit, descending):
    tidy = {"excludeByName": {"Time": True}, "renameByName": {"Value": column}}
    return (
        described(table.Panel(), title, description, "string")
        .with_target(query(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=tidy))
        # The unit is for the figures alone: an id such as 007 stays text.
        .override_by_name(column, [models.DynamicConfigValue(id_val="unit", value=unit)])
        .sort_by([common.TableSortByFieldState().display_name(column).desc(descending)])
        .span(12)
        .height(9)
    )


ACCURACY = ratio("scored_correct_total", "scored_total")
BASELINE = ratio("baseline_correct_total", "scored_total")
BASELINE_MEANS = "The baseline always answers with the stream's most frequent label."
WELL_LABELLED = f"{by_stream('stream_labels')} >= {ENOUGH_LABELS}"


ROWS = {
    "Now": [
        figure("Accuracy", "Published predictions against their labels.", ACCURACY, SHARE),
        figure("Baseline", BASELINE_MEANS, BASELINE, SHARE),
        figure("Predictions", "Published each second.", rate("predictions_total"), "ops"),
        figure("Streams", "Streams that have a model.", total("streams")),
        figure("Lag", "Input records not yet processed.", total("consumer_lag")),
        figure("Workers", "Workers that answer scrapes.", 'sum(up{job="$job"})'),
    ],
    "Learning": [
        graph("Accuracy", BASELINE_MEANS, {"accuracy": ACCURACY, "baseline": BASELINE}, SHARE),
        graph(
            "Recall by class",
            "The share of each class's labels that was predicted.",
            {"{{class}}": ratio("class_correct_total", "class_labels_total", "class")},
            SHARE,
        ),
        graph(
            "Precision by class",
            "The share of each class's predictions that was right.",
            {"{{class}}": ratio("class_correct_total", "class_predicted_total", "class")},
            SHARE,
        ),
        graph(
            "Drift events",
            "Streams that moved to a new concept, or back to one in their pool.",
            {"{{kind}}": rate("drift_events_total", "kind")},
            "ops",
        ),
        graph(
            "Pool sizes",
            "Streams, by how many classifiers they hold.",
            {"pool of {{size}}": total("pool_size", "size")},
        ),
        graph(
            "Streams",
            "Idle streams leave memory for the local disk.",
            {"all": total("streams"), "in memory": total("streams_in_memory")},
        ),
    ],
    "Labels": [
        graph(
            "Label coverage",
            "Scored labels for each prediction. Labels trail their events by the label delay.",
            {"coverage": ratio("scored_total", "predictions_total")},
            SHARE,
        ).span(6),
        graph(
            "Label delay",
            "From an event's timestamp to its label's. Keep --label-wait well above it.",
            quantiles("label_delay_seconds"),
            "s",
        ).span(6),
        graph(
            "Labels by outcome",
            "An unmatched label is counted only when its wait is over.",
            {"{{outcome}}": rate("labels_total", "outcome")},
            "ops",
        ).span(6),
        graph(
            "Waiting to be joined",
            "Events without a label yet, and labels without an event.",
            {"events": total("pending_events"), "labels": total("waiting_labels")},
        ).span(6),
    ],
    "Streams": [
        ranking(
            "Least accurate",
            f"Among streams with at least {ENOUGH_LABELS} labels.",
            f"bottomk(10, {by_stream('stream_accuracy')} and {WELL_LABELLED})",
            "accuracy",
            SHARE,
            descending=False,
        ),
        ranking(
            "Busiest",
            "By the events in the stream's life.",
            f"topk(10, {by_stream('stream_events')})",
            "events",
            "short",
            descending=True,
        ),
        graph("Accuracy of the chosen", "Over recent labels.", selected("stream_accuracy"), SHARE),
        graph("Drifts of the chosen", "In the stream's life.", selected("stream_drift_events")),
        graph("Pools of the chosen", "Classifiers held.", selected("stream_pool_size")),
    ],
    "Workers": [
        graph(
            "Throughput",
            "Forwarded records were not on their stream's shard, which costs speed.",
            {
                "predictions": rate("predictions_total"),
                "labels": rate("labels_total"),
                "forwarded": rate("forwarded_records_total"),
            },
            "ops",
        ),
        graph(
            "Prediction latency",
            "From an event's timestamp to the commit of its prediction.",
            quantiles("prediction_latency_seconds"),
            "s",
        ),
        graph(
            "Lag",
            "Input records not yet processed.",
            {"{{instance}}": total("consumer_lag", "instance")},
        ),
        graph("Commit time", "For each transaction.", quantiles("commit_seconds"), "s"),
        graph(
            "Dead letters",
            "Each has a header that says what was wrong.",
            {"{{reason}}": rate("dead_letters_total", "reason")},
            "ops",
        ),
        graph(
            "Memory",
            "What streams and their indexes take, within --memory-limit.",
            {"{{instance}}": total("state_bytes", "instance")},
            "bytes",
        ),
        graph(
            "Shards",
            "A shard makes no predictions while it is restored.",
            {"owned": total("shards"), "restoring": total("shards_restoring")},
        ),
        graph(
            "Restores and aborts",
            "Both are normal while workers join or leave.",
            {"restores": rate("restores_total"), "aborts": rate("aborted_transactions_total")},
            "ops",
        ),
        graph(
            "Restore traffic",
            "Read back from the internal topics.",
            {"read": rate("restored_bytes_total")},
            "Bps",
        ),
    ],
}


def choice(name, label, metric):
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(f"label_values({metric}, {name})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def build():
    streams = (
        choice("stream", "Streams", series("stream_events"))
        .description("The busiest, the least accurate, and those of --watch-streams.")
        .multi(True)
    )
    board = (
        dashboard.Dashboard("SPASC")
        .uid("spasc")
        .tags(["spasc", "kafka"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("source").label("Source").type("prometheus"))
        .with_variable(choice("job", "Group", "spasc_predictions_total"))
        .with_variable(streams)
    )
    for title, panels in ROWS.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for number, panel in enumerate(built.panels, start=1):
        panel.id_val = number
    return JSONEncoder(sort_keys=True, indent=1).encode(built) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(build())
