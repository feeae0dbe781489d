"""The page that --report writes, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from onnx.helper import make_node
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from armnn.cli.page.layout import lay_out
from support.commands import armnn_check, armnn_run, onnx_file, perceptron, with_unknown_operators

pytestmark = pytest.mark.usefixtures("more_backends")
OFFLINE = ("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND")


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless", "--window-size=1500,900", *OFFLINE, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, command, *arguments, status=0):
        command(*arguments, "--report", "page.html", status=status)
        self.browser.get(Path("page.html").resolve().as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression="node.textContent"):
        return self.browser.execute_script(
            f"return [...document.querySelectorAll('{selector}')].map(node => {expression})"
        )

    def column(self, heading):
        return self.each(f"tbody tr:not(.filtered) td:nth-child({self.each('th').index(heading) + 1})")

    def sort_by(self, heading):
        self.find(f"th:nth-child({self.each('th').index(heading) + 1})").click()

    def colours(self, by):
        Select(self.find("#colouring")).select_by_visible_text(by)
        return self.each("#graph rect", "node.getAttribute('fill')")


@pytest.fixture
def page(browser):
    yield Page(browser)
    # A script's error would be here, and so would anything that the page tried to fetch.
    assert browser.get_log("browser") == []


def test_a_thousand_layers_can_be_sorted_filtered_and_found(page):
    page.open(armnn_check, perceptron([4] * 400 + [11] + [4] * 100), "-c", "Picky,CpuRef")
    colours = page.colours("backend")
    assert len(colours) == 1000 and [place for place, colour in enumerate(colours) if colour != colours[0]] == [798]

    page.sort_by("Multiplies")
    assert page.column("Name")[:2] == ["dense399", "dense400"]
    page.sort_by("Multiplies")
    assert page.column("Multiplies")[0] == "0"

    page.find("#filter").send_keys("EVEN")
    (reasons,) = page.column("Reasons")
    assert reasons.splitlines() == [
        f"Picky: the width is 11, but the width is {rule}" for rule in ("at most 8", "even")
    ]
    page.find("tbody tr:not(.filtered)").click()
    (top,) = page.each("#graph .chosen", "node.getBoundingClientRect().top")
    assert "dense399" in page.find("#graph .chosen").text and 0 < top < 900


def test_a_run_has_times_and_errors(page):
    page.open(armnn_run, perceptron([4, 4, 4, 4]), "-c", "Faulty", "-B", "CpuRef", status=3)
    assert "tanh1" in page.find("#facts").text
    assert all(float(time) > 0 for time in page.column("ms")) and len(set(page.colours("time"))) > 1
    colours = page.colours("error")
    assert [colour != colours[0] for colour in colours] == [False, False, False, True, False, False]
    page.sort_by("Own error")
    assert (page.column("Name")[0], page.column("Own error")[0]) == ("tanh1", "1.0e-2")


def test_layers_without_a_backend_and_a_model_without_layers(page):
    page.open(armnn_check, with_unknown_operators(), status=3)
    assert "Frobnicate" in page.column("Reasons")[0] and "no backend" in page.find("#legend").text
    page.open(armnn_check, onnx_file([], {"y": [4]}))
    assert "nothing to compute" in page.find("#facts").text


def test_names_are_text(page):
    name = "</script><!--<img src=x onerror=alert(1)>$data &amp; \u2028"
    page.open(armnn_check, onnx_file([make_node("Neg", ["x"], ["y"], name)], {"x": [4]}, path="<b>.onnx"))
    assert page.column("Name") == [name] and page.find("h1").text == "<b>.onnx" and not page.each("img")


def test_no_two_layers_share_a_place_and_edges_run_downwards(rng):
    inputs = [rng.integers(0, layer, rng.integers(3)).tolist() if layer else [] for layer in range(500)]
    places = lay_out(inputs)
    assert len(set(places)) == 500
    assert all(places[source][0] < places[layer][0] for layer in range(500) for source in inputs[layer])


def test_the_table_starts_with_the_slowest_layer_and_shows_the_ends_of_long_names(page):
    names = [f"{'block/' * 30}{end};{'fused/' * 30}" for end in ("first", "second")]
    nodes = [make_node("Neg", ["x"], ["h"], names[0]), make_node("MatMul", ["h", "h"], ["y"], names[1])]
    page.open(armnn_run, onnx_file(nodes, {"x": [200, 200]}))
    times = list(map(float, page.column("ms")))
    assert times == sorted(times, reverse=True) and sorted(page.column("Name")) == names
    assert sorted(page.each("td.name", "node.innerText.split(`/`).pop().trim()")) == ["first", "second"]
    overhang = "node.getBoundingClientRect().right - node.parentNode.getBoundingClientRect().right"
    assert all(abs(pixels) < 2 for pixels in page.each("td.name bdi", overhang))
