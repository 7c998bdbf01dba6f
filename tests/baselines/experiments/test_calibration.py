from coalition_baselines.experiments import calibration


def test_a_short_run_finds_the_hierarchy_and_the_swap_and_nothing_else():
    outcome = calibration.run(seeds=[0], updates=800)
    [result] = outcome.data["results"]
    assert result["hierarchy"]["calibrated"]["exact"]
    assert result["oracle"]["calibrated"]["verdict"] == "independent"
    [change] = result["with_swap"]
    assert change["moved"] == ["agent_2", "agent_4"]
    assert abs(change["sample"] - 400) <= 150
    assert [row[1] for row in outcome.tables[1].rows] == ["1/1", "1/1", "0/1"]


def test_a_late_or_wrong_change_is_no_hit():
    def change(sample, *moved):
        return {"sample": sample, "moved": [f"agent_{number}" for number in moved]}

    runs = [
        [change(1150, 2, 4)],
        [change(1000, 2, 4), change(30, 7)],
        [change(1151, 2, 4)],
        [change(1000, 2, 3, 4)],
        [],
    ]
    results = [{"with_swap": changes, "without_swap": changes} for changes in runs]
    assert [row[1] for row in calibration._tracking_table(results, 2000).rows] == [
        "2/5",
        "1/5",
        "4/5",
    ]
