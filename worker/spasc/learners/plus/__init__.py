"""`spasc-plus`, the default learner. docs/spasc-plus.md explains how its parts fit together."""

from spasc.learners.interface import Learner
from spasc.learners.plus.learning import close_window, learn
from spasc.learners.plus.model import Model
from spasc.learners.plus.predicting import predict
from spasc.learners.plus.workspace import make_workspace

LEARNER = Learner("spasc-plus", 1, Model, make_workspace, predict, learn, close_window)
