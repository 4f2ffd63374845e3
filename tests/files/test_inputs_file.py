import numpy as np
import pytest

from polyfid import read_inputs
from polyfid.errors import PolyfidError
from polyfid.files.text import decode

UNIFORM = '{ dist = "uniform", low = 0, high = 1 }'
PAIR = f"[inputs]\nx = {UNIFORM}\ny = {UNIFORM}\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "inputs.toml").write_bytes(text.encode(encoding))
        return read_inputs(tmp_path / "inputs.toml")

    return read


@pytest.mark.parametrize(
    ("entry", "mean", "sd"),
    [
        ('"uniform", low = 2, high = 8', 5, 3**0.5),
        ('"Normal", mean = 3, sd = 2', 3, 2),
        ('"lognormal", mean = 500, sd = 270', 500, 270),
        ('"log-normal", log_mean = 6.086667, log_sd = 0.505848', 500, 270),
        ('"loguniform", low = 1, high = 2.718281828', 1.718282, 0.491971),
        ('"triangular", low = 1, mode = 1, high = 4', 2, 0.5**0.5),
        ('"beta", alpha = 2, beta = 2, low = 1, high = 3', 2, 0.2**0.5),
        ('"gamma", shape = 4, scale = 3', 12, 6),
        ('"gamma", mean = 12, sd = 6', 12, 6),
        ('"weibull", shape = 1, scale = 2', 2, 2),
        ('"gumbel", mean = 10, sd = 2', 10, 2),
        ('"truncated normal", mean = 1, sd = 2, low = 1', 2.595769, 1.205620),
        ('"student_t", df = 10, loc = 1, scale = 2', 1, 5**0.5),
        ('"integer", low = 1, high = 3', 2, (2 / 3) ** 0.5),
        ('"discrete", values = [2.5, 0.5], probabilities = [0.75, 0.25]', 2, 0.75**0.5),
        ('"expon", loc = 1, scale = 2', 3, 2),
        ('"scipy.stats.gamma", a = 4, scale = 3', 12, 6),
        ('"poisson", mu = 4', 4, 2),
    ],
)
def test_distributions_have_their_textbook_moments(read, entry, mean, sd):
    sample = read(f"[inputs]\nx = {{ dist = {entry} }}").sample(1 << 13)
    np.testing.assert_allclose([sample.mean(), sample.std()], [mean, sd], rtol=5e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_whole_study_file_as_windows_saves_it(read, encoding):
    text = PAIR + 'kind = ["a", "b"]\n[inputs."T é"]\ndist = "normal"\nmean = 0\nsd = 1\nunit = "°C"\n'
    inputs = read((text + "[correlation]\nx.y = 0.3\n[simulator]\ncommand = 'go'\n").replace("\n", "\r\n"), encoding)
    assert inputs.names == ("x", "y", "kind", "T é")
    assert inputs.units == {"T é": "°C"}
    assert inputs.marginals[2].labels == ("a", "b")
    assert inputs.correlation[0, 1] == 0.3


@pytest.mark.parametrize("text", ["°C,x", "€", "σ,ρ\n−1", "é"])
def test_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode(), "file") == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "inputs: this is missing"),
        ("[inputs]", "this is empty"),
        (PAIR.replace("inputs", "input"), 'Did you mean "inputs"'),
        (PAIR.replace("uniform", "unifrom"), 'inputs.x: "unifrom" is not a known distribution. Did you mean "uniform"'),
        (PAIR.replace("high", "hihg"), 'Did you mean "high"'),
        (PAIR.replace(", high = 1", ""), '"high" must be given'),
        (PAIR.replace("high = 1", "high = 0"), "must be below"),
        (PAIR.replace("high = 1", "high = true"), "must be a finite number"),
        (PAIR.replace("high = 1", "high = 1,5"), "line 2, column 45.*\n.*high = 1,5"),
        (PAIR.replace('"uniform"', "“uniform”"), "Invalid value.*line 2"),
        (PAIR + "z = [1,", "end of document.*\n +z = "),
        (PAIR.replace("y =", "x ="), "overwrite.*line 3"),
        (PAIR + 'z = { dist = "lognormal", mean = -1, sd = 1 }', "inputs.z"),
        (PAIR + 'z = { dist = "chi2", df = -1 }', "no chi2 distribution"),
        (PAIR + "z = [0, 1]", 'needs a "dist"'),
        (PAIR + '[simulator]\ncommand = "C:\\Users\\me"', "not valid TOML.*line 5"),
        (PAIR + '[simulator]\nfile = "runs\\new.txt"', "simulator.file.*single quotes"),
        (PAIR + "[correlation]\nx.yy = 0.3", 'Did you mean "y"'),
        (PAIR + "[correlation]\nx.y = 3", "correlation.x.y.*less than 1"),
        (PAIR + "[corelation]\nx.y = 0.3\n[simulator]", 'Did you mean "correlation"'),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(PolyfidError, match=f"inputs.toml.*{message}"):
        read(text)
