import pytest

from bayescmp.cli import console


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_a_log_gives_the_time_taken_and_promises_nothing(monkeypatch, capsys, share):
    monkeypatch.setattr(console.time, "monotonic", lambda: 1_000.0)
    with console.status("Running 9 cells") as display:
        display.advance(0.0, "0/9 iris: too soon for a line")
        monkeypatch.setattr(console.time, "monotonic", lambda: 1_125.0)
        display.advance(share, "3/9 iris: scores of mle")
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Running 9 cells...", "3/9 iris: scores of mle (2:05 so far)"]
