"""Record agents' hidden states and find the coalitions in them.

>>> with Probe(policies, layer="encoder.1") as probe:  # doctest: +SKIP
...     run(probe.watch(env))
>>> print(analyze(probe.recording))  # doctest: +SKIP
"""

from coalition_probe.analysis.analyze import analyze
from coalition_probe.capture.layers import list_layers
from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.recording import Recording
from coalition_probe.graph.fiedler import Cut, fiedler_cut
from coalition_probe.information.matrix import mi_matrix
from coalition_probe.readers.activations import read
from coalition_probe.report.model import Coalition, Report

__all__ = [
    "Coalition",
    "Cut",
    "Probe",
    "Recorder",
    "Recording",
    "Report",
    "analyze",
    "fiedler_cut",
    "list_layers",
    "mi_matrix",
    "read",
]
