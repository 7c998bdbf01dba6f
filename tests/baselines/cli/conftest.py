import pytest
from typer.testing import CliRunner

from coalition_baselines.cli.app import app


@pytest.fixture
def coalition(tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False)
