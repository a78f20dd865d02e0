"""The learners' settings. This file is light, so that `--help` can import it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class LearnerOptions:
    """Each field is a flag of `run` and `replay`, and a keyword of the Python API."""

    learner: Annotated[
        Literal["spasc-plus", "spasc", "ccem-pl"], Meta(description="The method of learning.")
    ] = "spasc-plus"
    window: Annotated[
        int, Meta(ge=2, le=100_000, description="Events in each window of a stream.")
    ] = 50
    pool_size: Annotated[
        int, Meta(ge=1, le=100, description="The most classifiers that a stream keeps.")
    ] = 10
    clusters: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None,
        Meta(description="Clusters in a classifier. Each learner has its own default."),
    ] = None
    assignment: Annotated[
        Literal["bayesian", "heuristic"],
        Meta(description="spasc: how a window is assigned to a concept."),
    ] = "bayesian"
    beta: Annotated[
        float,
        Meta(gt=0, lt=1, description="spasc: the share of its weight that a wrong member keeps."),
    ] = 0.1
    tree_accuracy: Annotated[
        float,
        Meta(ge=0, lt=1, description="ccem-pl: the accuracy that a tree must pass to be kept."),
    ] = 0.5
    rho: Annotated[
        float, Meta(ge=0, le=1, description="ccem-pl: the real leaves' share of a tree's vote.")
    ] = 0.7
