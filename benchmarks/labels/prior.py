"""New users of an activity tracker, with and without a prior from the other users."""

import numpy as np
import pyarrow.csv

from benchmarks.speed.report import Report

from .replaying import replay

SEEDS = 5
USERS = "--stream-column=user"


def measure(folder, table, seed, history_share):
    """For each way to run: the even users' error on their events 2 to 50, and on all."""
    users = table["user"].to_numpy()
    order = np.lexsort((np.random.default_rng(seed).random(len(users)), users))
    table, users = table.take(order), users[order]
    history, new, users = (
        table.filter(users % 2 == 1),
        table.filter(users % 2 == 0),
        users[users % 2 == 0],
    )
    number = np.arange(len(users)) - users.searchsorted(users) + 1
    common, prior = [USERS, f"--seed={seed}"], folder / "users.prior"
    replay(folder, history, *common, f"--label-share={history_share}", "--save-prior", prior)

    def errors(*flags):
        wrong = (
            replay(folder, new, *common, *flags)["prediction"].to_numpy() != new["label"].to_numpy()
        )
        return wrong[(number >= 2) & (number <= 50)].mean(), wrong.mean()

    return {
        "no prior": errors("--label-share=0.2"),
        "prior alone": errors("--label-share=0", "--prior", prior),
        "prior and own labels": errors("--label-share=0.2", "--prior", prior),
    }


def compare(folder, file):
    options = pyarrow.csv.ConvertOptions(null_values=["?"])
    table = pyarrow.csv.read_csv(file, convert_options=options)
    report = Report("history's labels", "model               ", "events 2 to 50", "all events")
    for history_share in (1, 0.2):
        runs = [measure(folder, table, seed, history_share) for seed in range(SEEDS)]
        for name in runs[0]:
            early, overall = np.mean([run[name] for run in runs], axis=0)
            report.row(f"{history_share:.0%}", name, f"{early:.1%}", f"{overall:.1%}")
