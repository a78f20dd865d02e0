"""SPASC, as published by Hosseini, Gholipour and Beigy (Knowl Inf Syst 46, 2016).

Sections, procedures and equations that this package names are that paper's.
"""

from spasc.learners.interface import Learner
from spasc.learners.spasc.cycle import close_window, learn, predict
from spasc.learners.spasc.model import Pool, make_workspace

LEARNER = Learner("spasc", 1, Pool, make_workspace, predict, learn, close_window)
