"""`spasc prior clear`."""

from spasc.cli.prior_set import change_prior
from spasc.kafka.options import GroupOptions

Settings = GroupOptions


def main(settings: Settings) -> None:
    change_prior(settings, None)
