from coalition_baselines.experiments import control
from coalition_baselines.learners import Settings


def test_behaviour_shows_groups_that_hidden_states_on_independent_inputs_do_not():
    outcome = control.run(seeds=[0], settings=Settings(updates=300, batch=64, learning_rate=0.01))
    [result] = outcome.data["results"]
    assert result["ari"]["kmeans"] == result["ari"]["spectral"] == 1
    assert result["ari"]["mi"] < 0.4
    independent, shared = (result[condition] for condition in control.CONDITIONS[:2])
    assert independent["calibrated"]["verdict"] == "independent"
    assert independent["paper"]["ratio"] < 1.15 < shared["paper"]["ratio"]
    assert outcome.figures["figure6"]().axes[0].get_title() == "Behaviour, shared inputs"
