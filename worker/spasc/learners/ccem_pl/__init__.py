"""CCEM-PL, as published by Song, Li, Li, Chen and Ye: an ensemble of cluster trees.

Sections and algorithms that this package names are that paper's.
"""

from spasc.learners.ccem_pl.ensemble import close_window, learn, predict
from spasc.learners.ccem_pl.model import Ensemble, make_workspace
from spasc.learners.interface import Learner

LEARNER = Learner("ccem-pl", 1, Ensemble, make_workspace, predict, learn, close_window)
