"""The report in a real browser."""

import json
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

import polyfid as pf

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--no-first-run",
    *(f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")),
]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, report, folder, width=1100):
    """The page, which must raise no error and ask for nothing but itself."""
    path, trouble, requests = folder / "report.html", [], []
    report.save(path)
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not trouble
    assert requests == [path.as_uri()]


def assert_page_predicts(page, model, columns):
    coded = [float(page.input_value(f"#input-{j}")) for j in range(len(model.inputs_))]
    expected = model.predict(model.inputs_.decode(np.array([coded]))).ravel()[columns]
    outputs = page.locator("#predictions output").all()
    shown = np.concatenate([json.loads(output.get_attribute("data-values")) for output in outputs])
    spread = model.fit_.runs.spread.max()
    np.testing.assert_allclose(shown, expected, atol=1e-6 * spread)
    assert float(outputs[0].inner_text()) == pytest.approx(expected[0], abs=max(model.fit_.rmse[0], spread / 1000))
    return shown


@pytest.mark.parametrize("kind", ["PolynomialChaos", "Kriging", "CoKriging", "MultiFidelity", "AutoSurrogate"])
def test_sliders_match_predict(browser, tmp_path, kind):
    problem = pf.problems.currin()
    X = problem.inputs.sample(30)
    low = {} if kind in ("PolynomialChaos", "Kriging") else {"low": [(X, problem.levels[0](X))]}
    model = getattr(pf, kind)(problem.inputs, **low).fit(X[:12], problem(X[:12]))
    with opened(browser, pf.make_report(model), tmp_path) as page:
        seen = [assert_page_predicts(page, model, [0])[0]]
        for slider, step in ((0, "0"), (1, "171"), (0, "200")):
            page.locator("[type=range]").nth(slider).fill(step)
            seen.append(assert_page_predicts(page, model, [0])[0])
        page.fill("#input-1", "0.123456")
        seen.append(assert_page_predicts(page, model, [0])[0])
        assert len(set(seen)) == 5
        page.fill("#input-1", "250")
        assert model.input_names_[1] in page.inner_text("#outside")
        page.fill("#input-1", "")
        assert page.inner_text("#predictions output") == "no prediction"


def test_the_line_above_a_slider_is_the_model_along_that_input(browser, awkward, tmp_path):
    with opened(browser, pf.make_report(awkward, effort=0.1), tmp_path) as page:
        points = page.wait_for_selector(".track polyline[points]").get_attribute("points")
        shares, depths = np.array([pair.split(",") for pair in points.split()], dtype=float).T
        X = np.tile([float(page.input_value(f"#input-{j}")) for j in range(4)], (len(shares), 1))
    low, high = (ends[0] for ends in awkward.fit_.fitted_range)
    X[:, 0] = low + shares * (high - low)
    assert np.corrcoef(depths, awkward.predict(awkward.inputs_.decode(X))[:, 0])[0, 1] == pytest.approx(-1)


def test_names_stay_text_and_the_page_fits_a_phone(browser, awkward, tmp_path):
    with opened(browser, pf.make_report(awkward, limit={"stress": 6.5}), tmp_path, width=360) as page:
        text = page.inner_text("body")
        assert all(name in text for name in [*awkward.input_names_, awkward.output_names_[0], "<i>m</i>"])
        assert r"$x_1$ $\bad{$" in page.locator("figure svg text").all_text_contents()
        assert page.locator("script").count() == 1
        assert page.locator("b, i").count() == 0
        page.select_option("#input-3", label="$wood$")
        page.locator("[type=range]").nth(2).fill("2")
        assert page.input_value("#input-2") == "3"
        assert_page_predicts(page, awkward, [0, 2, 3, 1, 4, 5])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.emulate_media(media="print")
        assert not page.is_visible("#explorer")


def test_a_click_on_the_front_sets_the_sliders(browser, awkward, tmp_path):
    height = "`</title><!--$y$`"
    found = pf.optimize(awkward, output=[height, "-max(stress)"], constraints=f"{height} > 2.5", effort=0.1)
    report = pf.make_report(awkward, optimum=found, effort=0.1)
    with opened(browser, report, tmp_path) as page:
        assert "</title><!--$y$" in page.inner_text(".verdict.answer")
        for row in (0, len(found.front) - 1):
            page.locator(f"#design-{row}-0-1 use").click(force=True)
            coded = [float(page.input_value(f"#input-{j}")) for j in range(4)]
            np.testing.assert_allclose(coded, awkward.inputs_.encode(found.front.iloc[[row]])[0], rtol=1e-5)
            assert page.locator(".chosen").get_attribute("id") == f"design-{row}-0-1"
