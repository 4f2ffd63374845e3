import numpy as np
import pytest
from scipy import stats

import polyfid as pf
from polyfid.optimization.binding import Vocabulary
from polyfid.optimization.evaluation import Dual, evaluate, values_of
from polyfid.optimization.syntax import Source

INPUTS = pf.Inputs({"w": stats.uniform(1, 3), "t": stats.uniform(1, 3), "metal": ["steel", "brass", "tin"]})
OUTPUTS = ["CL", "CD", "tip deflection", "u[0]", "u[0.5]", "u[1]", "L/D"]
WORDS = Vocabulary(INPUTS, OUTPUTS)
X = INPUTS.from_unit(np.random.default_rng(0).random((40, 3)))
Y = np.random.default_rng(1).uniform(0.1, 0.9, (40, 7))
(w, t, metal), (CL, CD, tip), u = X.T, Y.T[:3], Y[:, 3:6]

NUMBERS = {
    "1 + 2 * w - t / 4 / w": 1 + 2 * w - t / 4 / w,
    "-w^2 + 2**-t + 2^3^2": -(w**2) + 2**-t + 512,
    "w ** t * pi": w**t * np.pi,
    "cl / CD − 5% × 1_000": CL / CD - 50,
    "tip deflection": tip,
    "L/D": Y[:, 6],
    "abs(`tip deflection` - .5) + sqrt(w) * ln(t)": np.abs(tip - 0.5) + np.sqrt(w) * np.log(t),
    "min(w, t, 2) + max(CL, CD)": np.minimum(np.minimum(w, t), 2) + np.maximum(CL, CD),
    "max(u * w) - average(u^2) + sum(u) + u[ 0.50 ]": u.max(1) * w - (u**2).mean(1) + u.sum(1) + u[:, 1],
    "sin(w) + cos(t) + tan(CL) + asin(CL) * acos(CD)": np.sin(w)
    + np.cos(t)
    + np.tan(CL)
    + np.arcsin(CL) * np.arccos(CD),
    "atan(w) + tanh(t) + exp(CL) + log10(w) + radians(t)": np.arctan(w)
    + np.tanh(t)
    + np.exp(CL)
    + np.log10(w)
    + np.radians(t),
    "+".join(["w"] * 3000): 3000 * w,
}


@pytest.mark.parametrize("text", NUMBERS, ids=lambda text: text[:30])
def test_values_and_derivatives(text):
    node = WORDS.number(Source("output", text))
    np.testing.assert_allclose(values_of(node, X, Y), NUMBERS[text])
    dX, dY = np.cos(X * 7), np.sin(Y * 9)
    slope = evaluate(node, {"input": Dual(X, dX[..., None]), "output": Dual(Y, dY[..., None])}).slope
    change = values_of(node, X + 1e-6 * dX, Y + 1e-6 * dY) - values_of(node, X - 1e-6 * dX, Y - 1e-6 * dY)
    np.testing.assert_allclose(slope[:, 0], change / 2e-6, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 <= w ≤ 3", (w >= 2) & (w <= 3)),
        ("w > 3 or CL < 0.5 and not CD >= 0.4", (w > 3) | ((CL < 0.5) & (CD < 0.4))),
        ("not (w > 2 | t > 2)", (w <= 2) & (t <= 2)),
        ("metal == 'brass' or metal = tin", metal > 0),
        ('"brass" != metal', metal != 1),
        ("0.2 < u <= 0.8", ((u > 0.2) & (u <= 0.8)).all(1)),
        ("not u <= 0.8", (u > 0.8).any(1)),
        ("u^2 < u - 0.1", (u**2 < u - 0.1).all(1)),
        ("min(w, 2) >= 2", w >= 2),
        ("min(w, 2) > 2", w > 9),
        ("min(w, 2) != 2", w < 2),
    ],
)
def test_a_condition_holds_where_its_margin_is_not_negative(text, expected):
    assert np.array_equal(values_of(WORDS.condition(Source("constraints", text)), X, Y) >= 0, expected)


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("CL >= 0,8", ",", "with a point"),
        ("CL => 0.8", ">", "no comparison"),
        ("2w < 3", "w", "2 * x"),
        ("(CL + 1 < 3", "(", "never closed"),
        ("CL) < 3", ")", "closes nothing"),
        ("`CL < 3", "`CL < 3", "never closed"),
        ("CL + * 2 < 3", "*", "is missing"),
        ("CLL < 3", "CLL", "Did you mean CL?"),
        ("2 * tip deflection < 3", "tip deflection", "`tip deflection`"),
        ("L/D > 3", "L/D", "`L/D`"),
        ("sqroot(CL) < 3", "sqroot", '"sqrt"'),
        ("CL", "CL", "needs a comparison"),
        ("(CL < 1) + 1 < 3", "(CL < 1)", "P(...)"),
        ("metal + 1 < 3", "metal", "is a category"),
        ("metal == 'stel'", "'stel'", '"steel"'),
        ("mean(u) < 1", "u", "curve of 3"),
        ("quantile(CL, 95) < 1", "95", "between 0 and 1"),
        ("mean(std(CL)) < 1", "std(CL)", "inside another"),
        ("CL < 9^9^9^9", "9^9^9", "no finite number"),
        ("CL < 1e999", "1e999", "too large"),
        ("1 < 2", "1 < 2", "two fixed numbers"),
        ("__import__('os').getcwd() < 1", ".", "no meaning"),
        ("eval('1') < CL", "eval", "no function"),
        ("(" * 200 + "CL", "(", "30 deep"),
        ("-" * 200 + "CL", "-", "30 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_pointed_at(text, marked, words):
    with pytest.raises(pf.PolyfidError) as caught:
        WORDS.condition(Source("constraints", text))
    message, shown, marks = str(caught.value).splitlines()
    assert message.startswith("constraints") and words in message
    assert shown[marks.index("^") : len(marks)] == marked


def test_a_huge_expression_is_refused():
    with pytest.raises(pf.PolyfidError, match="limit is 10,000"):
        WORDS.number(Source("output", "w+" * 10**6 + "w"))
