import json

import pytest
from typer.testing import CliRunner

from coalition_baselines.cli.app import app


@pytest.fixture
def run(tiny_qwen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "mine.txt").write_text(
        "\ufeffteams: é B | C D\r\nask: [bold]$\\frac{{ {name} is\r\n\r\n"
        "{é} and {B} is {label1}. | {C} and {D} is {label2}.\r\n",
        encoding="utf-8",
    )
    return lambda line, model=tiny_qwen: CliRunner().invoke(app, [*line.split(), "--model", model])


def test_own_templates_get_every_arm_and_reading(run, tmp_path):
    result = run("llm mine.txt --prompts 60 --layer 2 --json --out results")
    assert result.exit_code == 0, result.output
    evidence, answer = json.loads(result.stdout)["tables"]
    rows = {tuple(row[:2]): row[2] for row in evidence["rows"]}
    assert len(rows) == 3 * 4
    assert rows["first mention", "position only"] == "1/1"
    assert answer["rows"][0][:2] == ['"[bold]$\\frac{ {name} is"', "none"]
    assert (tmp_path / "results/teams-layers.png").exists()
    assert len(list((tmp_path / "cache/hidden-coalitions").iterdir())) == 3


def test_the_papers_protocol_runs_on_own_templates(run, tmp_path):
    result = run("llm mine.txt --protocol paper --layer 2 --seeds 0,1 --prompts 40 --no-cache")
    assert "Finds teams" in result.stdout
    assert result.stdout.count("position only") == 2
    assert not (tmp_path / "cache").exists()


def test_reproduce_sets_each_condition_beside_the_paper(run):
    result = run("reproduce llm --layer 1 --prompts 20 --seeds 1,2 --json")
    outcome = json.loads(result.stdout)
    assert len(outcome["data"]["conditions"]) == 9
    for table in outcome["tables"]:
        assert table["rows"][0][:2] == ["paper", "Qwen3-0.6B"]
        assert len({tuple(row[:2]) for row in table["rows"][1:]}) == 2 * 4
        assert {len(row) for row in table["rows"]} == {len(table["columns"])}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("llm absent.txt", "absent.txt"),
        ("llm mine.txt --question implicit", "not both"),
        ("llm --protocol paper --opponents", "has no --opponents"),
        ("llm mine.txt --opponents", "one clause per role"),
        ("llm --cache mine.txt", "is a file"),
        ("reproduce llm", "there is no layer 14"),
    ],
)
def test_mistakes_get_one_line(run, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


def test_no_other_model_stands_in_for_a_missing_one(run, tmp_path):
    result = run("llm", model=str(tmp_path))
    assert result.exit_code == 1
    assert "cannot load the model" in result.stderr
