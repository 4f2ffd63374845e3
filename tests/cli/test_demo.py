from typer.testing import CliRunner

from polyfid.cli.app import app


def test_the_demo_ends_in_a_report_that_new_runs_confirm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0, result.output
    page = (tmp_path / "polyfid-demo.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("It helped", "E1 matters most", 'type="range"'))
    scores = next(line for line in reversed(result.stdout.splitlines()) if line.startswith("deflection "))
    assert float(scores.split()[3]) > 0.999
