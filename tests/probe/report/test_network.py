import networkx
import numpy as np
import pytest


def test_the_graph_is_the_matrix_and_survives_graphml(make_report, tmp_path):
    report = make_report([4, 2], 1)
    networkx.write_graphml(report.to_networkx(), tmp_path / "graph.xml")
    graph = networkx.read_graphml(tmp_path / "graph.xml")

    np.testing.assert_allclose(networkx.to_numpy_array(graph, report.agents), report.mi)
    for agent in report.coalitions[0].children[1].members:
        assert (graph.nodes[agent]["coalition"], graph.nodes[agent]["innermost"]) == ("1", "1.2")
    assert not graph.nodes[report.unaffiliated[0]].get("coalition")


def test_influence_edges_run_from_cause_to_effect(make_report):
    report = make_report([3], 1)
    weights = networkx.to_numpy_array(report.to_networkx(influence=True), report.agents)
    np.testing.assert_array_equal(weights, report.influence.matrix.T)
    with pytest.raises(ValueError, match="audit"):
        make_report([3], 1, influence=None).to_networkx(influence=True)
