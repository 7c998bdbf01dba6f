"""`coalition demo` as a user runs it: to the end through pipes, and on a terminal with Ctrl-C."""

import json
import os
import pty
import signal
import subprocess
import sysconfig
from pathlib import Path

COALITION = Path(sysconfig.get_path("scripts"), "coalition")


def test_the_story_is_told_and_an_earlier_page_is_kept(tmp_path, visit):
    earlier = tmp_path / "coalition-demo.html"
    earlier.write_text("mine")
    result = subprocess.run(
        [COALITION, "demo", "--json"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    printed = json.loads(result.stdout)
    causes = [[group["cause"] for group in report["coalitions"]] for report in printed["reports"]]
    assert causes == [["shared-input"] * 3, [], ["interacting"]]
    assert all(report["right"] for report in printed["reports"])
    assert "Training" not in result.stderr
    assert result.stderr.rstrip().endswith(printed["html"])
    assert earlier.read_text() == "mine"
    assert visit(Path(printed["html"]).read_text("utf-8")).locator("section").count() == 3


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_first_chapter(tmp_path, visit):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [COALITION, "demo"],
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
        # A process started in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"2/3  A false alarm" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    status = process.wait()
    os.close(screen)

    assert b"Training" in shown
    assert status == 130
    (page,) = tmp_path.iterdir()
    assert visit(page.read_text("utf-8")).locator("section").count() == 1
