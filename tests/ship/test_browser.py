"""The example page and relaxed SIMD, in Chromium."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import tensorkiln
from browser import open_page
from checks import assert_close
from sample_models import DEMO, DIGITS

MARKUP = "<img src=x onerror=alert(1)>seven"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(DEMO.parent / "examples" / "browser", folder, dirs_exist_ok=True)
    (folder / "labels.txt").write_text((DEMO / "labels.txt").read_text().replace("seven", MARKUP))
    tensorkiln.compile(DIGITS, folder / "model.wasm")
    return folder


@pytest.fixture(scope="module")
def page(site, tmp_path_factory):
    with open_page(site, tmp_path_factory.mktemp("profile")) as page:
        assert status_with(page, "Ready") == "Ready"
        yield page


def status_with(page, word):
    """The page's status, once that holds the word or tells of a failure to load."""
    return page.evaluate(f"""
        const status = () => document.querySelector("[role=status]")?.textContent ?? "";
        while (!status().includes("{word}") && !status().includes("Cannot load")) {{
          await new Promise((resume) => setTimeout(resume, 20));
        }}
        return status();
    """)


def test_a_dropped_picture_is_classified(page):
    page.drop(DEMO / "digit.png")
    assert status_with(page, "digit.png").startswith("Classified digit.png")
    shown = page.evaluate('return [...document.querySelectorAll("li")].map((li) => li.innerText)')
    pixels = np.float32(Image.open(DEMO / "digit.png")).reshape(1, 8, 8, 1) / 255
    scores = tensorkiln.load(DIGITS, backend="reference")(pixels)[0]
    assert shown[0].startswith(f"{MARKUP}: ")
    numbers = [float(line.rpartition(" ")[2]) for line in shown]
    np.testing.assert_allclose(numbers, np.sort(scores)[::-1][:5], atol=1e-4)


def test_a_file_that_is_no_picture_is_reported(page):
    page.drop(DEMO / "labels.txt")
    assert status_with(page, "labels.txt").startswith("Cannot classify labels.txt")
    assert page.evaluate('return document.querySelectorAll("li").length') == 0


def test_both_levels_match_tflite(page, site, network):
    """The tests need a processor with FMA, so Chromium fuses."""
    name = network.path.stem
    tensorkiln.compile(network.path, site / f"{name}.wasm", exact=True)
    [(key, array)] = network.feeds.items()
    for relaxed, wanted in [("true", "wasm32+relaxed"), ("false", "wasm32")]:
        level, result = page.evaluate(f"""
            const {{ load }} = await import("./{name}.mjs");
            const model = await load(undefined, {{ relaxed: {relaxed} }});
            const data = {array.dtype.name.capitalize()}Array.from({array.ravel().tolist()});
            const [result] = Object.values(model.run({{ {json.dumps(key)}: data }}));
            return [model.level, [...result.data]];
        """)
        assert level == wanted
        assert_close(np.array(result, network.expected.dtype), network.expected.ravel())


def test_a_missing_module_is_named(page):
    message = page.evaluate("""
        const { load } = await import("./model.mjs");
        return load("none.wasm").catch((error) => error.message);
    """)
    assert message.endswith("/none.wasm: status 404")
