"""No value is taken from output that is paged, overflowed, diverged or cut short, nor from half of a number."""

import pytest

from polyfid.runner import extraction
from polyfid.runner.record import RunFailed

HEAD = " step   time   force\n ------------------\n"
ONE, TWO = "  1  0.1  5.0\n  2  0.2  9.0\n", "  3  0.3  7.0\n  4  0.4  6.0\n"


def numbers(series):
    return [extraction.to_number(cell) for cell in series[1]]


def column(text, number, after=None):
    text = extraction.text_after(after, text) if after else text
    return numbers(extraction.by_column_number(number, None, text, one_block=bool(after)))


@pytest.mark.parametrize("after", ["Results", "step +time"])
@pytest.mark.parametrize(
    "gap",
    [
        "\f\n" + HEAD,
        "\f",
        "\n\n" + HEAD,
        "\n   SOLVER 2.1      Page 2\n\n" + HEAD,
        "1   SOLVER 2.1      PAGE 2\n" + HEAD,
        "\f\nResults\n" + HEAD,
        "\nResults\n" + HEAD,
        " Warning: the step was cut\n",
    ],
)
def test_pages_make_one_table(gap, after):
    assert column(f"Results\n{HEAD}{ONE}{gap}{TWO}\n Total 4 steps\n", 3, after) == [5, 9, 7, 6]


@pytest.mark.parametrize(
    "rest", [f"\f\n{HEAD}{ONE}", f"\nReactions\n{HEAD}{TWO}", f"\n{TWO}", "*" * 60, "*** END ***\n"]
)
def test_another_table_is_no_page(rest):
    assert column(f"Results\n{HEAD}{ONE}{rest}", 3, "Results") == [5, 9]


def test_only_the_last_of_repeated_blocks_is_read():
    assert column(f"Results\n{HEAD}{ONE}\f\nResults\n{HEAD}{ONE.replace('9', '8')}", 3, "Results") == [5, 8]


@pytest.mark.parametrize(
    ("text", "number", "values"),
    [
        (" 1.000E+00-2.500E-01\n-1.000E+00-3.500E-01\n", 2, [-0.25, -0.35]),
        ("1 0.25-100\n2 1.0D+03\n3 −2\n", 2, [0.25e-100, 1000, -2]),
        ("  99  2.5\n****  3.5\n", 2, [2.5, 3.5]),
        ("1 NaN 2\n2 NaN 3\n", 3, [2, 3]),
        ("1 1.25\n2 2.75\n3 3.5", 2, [1.25, 2.75, 3.5]),
        ("05.01.2024 12:00\n****************\n1, 2,\n3, 4,\n", 2, [2, 4]),
        ('"1","2"\r\n', 2, [2]),
    ],
)
def test_columns(text, number, values):
    assert column(text, number) == values


@pytest.mark.parametrize("after", [None, "Results"])
@pytest.mark.parametrize(
    "last",
    [
        "  3  0.3  ***\n",
        "*************\n",
        "***  ***  ***\n",
        "  3*****  7.0\n",
        "  3  NaN  7.0\n",
        "  3  0.3  1.#INF\n",
        "NaN  NaN  NaN\n",
        "-1.#IND -1.#IND -1.#IND\n",
        "  3  0.3",
        "  3  0.3  7.0E\n",
        "1.5E",
        "  3  steps  done\n",
    ],
)
def test_a_bad_last_row_is_not_passed_over(last, after):
    with pytest.raises(RunFailed):
        column(f"Results\n{HEAD}{ONE}{last}", 1 if "done" in last else 3, after)


@pytest.mark.parametrize(
    "text", ["1.5\n22.5\n******\n", "1.250E-03\n2.500E-03\n3.75", "1.500\n2.250\n3.1", "1,5 2,5\n"]
)
def test_a_bad_first_column(text):
    with pytest.raises(RunFailed):
        column(text, 1)


@pytest.mark.parametrize("last", ["3 NaN 7.5000\n", "3 0.3 7.5", "3 0.3\n", "*** *** ***\n", "3.0E"])
def test_a_bad_last_row_under_names(tmp_path, last):
    (tmp_path / "out").write_text("step residual force\n1 0.1 5.1000\n2 0.2 9.2500\n" + last)
    with pytest.raises(RunFailed):
        numbers(extraction.by_column_name("force", None, tmp_path / "out"))


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        (r"y = ([\d.E+-]+)", "y = 1.0D+03"),
        (r"y = ([\d.]+)", "y = 1.0-100"),
        (r"y = (\d+)", "y = 12.5"),
        (r"y = (\d+)", "y = 1.E+05"),
        (r"y = ([\d.]+)", "y = 12,5"),
        (r"y = ([\d.]+)", "y = 1,234.5"),
        (r"y = ([\d.]+)", "y = 1.#INF"),
        (r"y = ([\d.]+)", "y = 1.5E"),
        (r"y = (\d\.\d\d)", "y = 1.2345"),
        (r"y.*(\d+\.\d+)", "y = 12.5"),
        (r"y.*?(\d+)$", "y = 12.5"),
        (r"y.*?(\d+)$", "y = 1.5e-07"),
        (r"y.*?(-?\d+)$", "y = 1.5e-07"),
        (r"([-+]\d+)$", "y = 1.5-107"),
        (r"y.*?([\d.]+)", "y = −2.5"),
        (r"([\d.]+E.\d+)$", " 1.0E+00-2.0E+00"),
    ],
)
def test_half_of_a_number(regex, text):
    with pytest.raises(RunFailed, match="captures only"):
        extraction.by_pattern(regex, text + "\n")


@pytest.mark.parametrize("regex", [r"y =\s+([-+.\dE]+)", r"y =\s+(\d\.\d+E[-+]\d+)", r"y =\s+(\S+)"])
@pytest.mark.parametrize("last", [" NaN\n", " -Infinity\n", "**********\n", " ", " 2.5", " 2.500E", " -nan(ind)\n"])
def test_an_earlier_match_does_not_stand_in_for_a_bad_one(regex, last):
    with pytest.raises(RunFailed):
        extraction.to_number(extraction.by_pattern(regex, f"y = 1.500E+00\ny = 2.500E+00\ny ={last}")[1][-1])


@pytest.mark.parametrize(
    ("regex", "text", "values"),
    [
        (r"y = ([\d.]+)", "y = 1.5\ny = -2.5\nz = NaN\n", [1.5, -2.5]),
        (r"y = (\d\.\d+E[-+]\d+)", "y = 1.5E-99\ny = 1.5-100\n", [1.5e-99, 1.5e-100]),
        (r"Result\s+([\d.]+)", "*** Result ***\nResult 2.5\n*** Result ***\n", [2.5]),
        (r"mass\.+(\d+)", "mass.......12\n", [12]),
        (r"y = ([\d.]+)", "y = 1.5, z = 2\ny = 3, z = 4", [1.5, 3]),
        (r"error\D*(\S+)", "error in the inf norm: 1.5\n", [1.5]),
        (r"took (\d+)", "It took 12.\n", [12]),
        (r"^.{6}(.{6})", "11.50022.500\n", [22.5]),
        (r"y=(\S+)", "y=1\ny=2", [1, 2]),
        (r"y=([\d.]+)eV", "y=1.5eV\n", [1.5]),
    ],
)
def test_whole_numbers_are_captured(regex, text, values):
    assert numbers(extraction.by_pattern(regex, text)) == values


@pytest.mark.parametrize(("following", "last"), [("30 0.25", "0.25"), ("10 7.5", "0.5")])
def test_a_message_between_two_steps_does_not_end_the_table(following, last):
    text = f"\niter drag\n10 0.75\n20 0.5\nreversed flow in 12 faces\n{following}\n"
    assert extraction.by_column_number(2, None, text, one_block=True)[1][-1] == last
