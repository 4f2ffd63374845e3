import pytest

from polyfid.analysis.wording import with_interval


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((0.6321, 0.6, 0.66), "0.63 (0.60 to 0.66)"),
        ((125_499.2, 121_000.5, 130_123.0), "125,000 (121,000 to 130,000)"),
        ((1.04e-6, 0.0, 3.1e-4), "1.0e-06 (0 to 0.00031)"),
        ((9.996, 9.9, 10.1), "10.0 (9.90 to 10.10)"),
        ((1e9 + 1.26, 1e9 + 1.1, 1e9 + 1.4), "1000000001.26 (1000000001.1 to 1000000001.4)"),
        ((3.5, 3.5, 3.5), "3.5 (3.5 to 3.5)"),
        ((2.0, -float("inf"), float("inf")), "2.0 (-inf to inf)"),
        ((float("inf"),) * 3, "infinite"),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_warrants(figures, text):
    assert with_interval(*figures) == text
