"""A report as a networkx graph, with attributes that GraphML and GEXF can store."""

import networkx
import numpy as np

from coalition_probe.report.model import Report


def dependence_graph(report: Report) -> networkx.Graph:
    """An edge for each pair with mutual information above zero, which is its ``weight``."""
    graph = _with_agents(networkx.Graph(), report)
    graph.add_weighted_edges_from(
        (report.agents[first], report.agents[second], float(report.mi[first, second]))
        for first, second in np.argwhere(np.triu(report.mi, 1) > 0)
    )
    return graph


def influence_graph(report: Report) -> networkx.DiGraph:
    """An edge from each agent to those it moves, with the effect's ``weight`` and ``stderr``."""
    influence = report.influence
    if influence is None:
        raise ValueError("this report has no influence graph: audit() measures one")
    graph = _with_agents(networkx.DiGraph(), report)
    row = {agent: index for index, agent in enumerate(influence.agents)}
    for source, target in influence.edges:
        entry = row[target], row[source]
        weight, stderr = float(influence.matrix[entry]), float(influence.stderr[entry])
        graph.add_edge(source, target, weight=weight, stderr=stderr)
    return graph


def _with_agents(graph: networkx.Graph, report: Report) -> networkx.Graph:
    """Add the nodes. ``coalition`` and ``innermost`` are numbers such as "2" and "2.1", or ""."""
    graph.graph["verdict"] = report.verdict
    innermost = {agent: label for label, group in report.numbered() for agent in group.members}
    for agent, value in zip(report.agents, report.cut.vector, strict=True):
        label = innermost.get(agent, "")
        graph.add_node(agent, coalition=label.split(".")[0], innermost=label, fiedler=float(value))
    return graph
