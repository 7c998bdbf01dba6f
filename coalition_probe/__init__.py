"""Record agents' hidden states and find the coalitions in them.

>>> with Probe(policies, layer="encoder.1") as probe:  # doctest: +SKIP
...     run(probe.watch(env))
>>> print(analyze(probe.recording))  # doctest: +SKIP
"""

from coalition_probe.analysis.analyze import analyze
from coalition_probe.analysis.layers import LayerSweep, sweep_layers
from coalition_probe.capture.layers import list_layers
from coalition_probe.capture.probe import Probe
from coalition_probe.capture.recorder import Recorder
from coalition_probe.capture.recording import Recording
from coalition_probe.capture.rows import CaptureError
from coalition_probe.controls.audit import audit
from coalition_probe.controls.influence import Influence, influence
from coalition_probe.controls.replay import ReplayError
from coalition_probe.controls.roles import sweep_roles
from coalition_probe.controls.twin import reinitialised, untrained, untrained_twin
from coalition_probe.graph.fiedler import Cut, fiedler_cut
from coalition_probe.information.matrix import mi_matrix
from coalition_probe.readers.activations import read
from coalition_probe.report.model import Coalition, Report
from coalition_probe.tracking.monitor import Monitor
from coalition_probe.tracking.timeline import Change, Timeline
from coalition_probe.tracking.track import track

__all__ = [
    "CaptureError",
    "Change",
    "Coalition",
    "Cut",
    "Influence",
    "LayerSweep",
    "Monitor",
    "Probe",
    "Recorder",
    "Recording",
    "ReplayError",
    "Report",
    "Timeline",
    "analyze",
    "audit",
    "fiedler_cut",
    "influence",
    "list_layers",
    "mi_matrix",
    "read",
    "reinitialised",
    "sweep_layers",
    "sweep_roles",
    "track",
    "untrained",
    "untrained_twin",
]
