"""A built wheel, installed away from the checkout: its demo, its console and the manual's examples.

The new environment borrows this one's dependencies, and the demo gets a tiny backbone.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.servers import free_port, running

CHECKOUT = Path(__file__).parents[1]


def borrow_compiled_loops(site):
    """Numba knows a source by its time. The image's test has an install that must compile."""
    for source in [*site.rglob("*.py")]:
        if (ours := CHECKOUT / source.relative_to(site)).exists():
            shutil.copystat(ours, source)
            for loop in ours.parent.glob(f"__pycache__/{ours.stem}.*.nb[ic]"):
                (source.parent / "__pycache__").mkdir(exist_ok=True)
                shutil.copy(loop, source.parent / "__pycache__")


@pytest.fixture(scope="module")
def demo(tmp_path_factory, recipe):
    home, port = tmp_path_factory.mktemp("elsewhere"), free_port()
    url, scripts = f"http://127.0.0.1:{port}", home / ".venv" / "bin"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"PATH": f"{scripts}{os.pathsep}{env['PATH']}", "GATEFORMER_URL": url}

    def run(*command):
        done = subprocess.run(
            command, cwd=home, env=env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done

    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", CHECKOUT)
    venv.create(scripts.parent)
    install = "--python", scripts / "python", "install", "--no-deps", "--no-compile"
    run(*pip, *install, *home.glob("*.whl"))
    # A folder named this way has its own .pth files ignored, the checkout's among them.
    (site,) = scripts.parent.glob("lib/python*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    borrow_compiled_loops(site)

    command = [scripts / "gateformer", "demo", "--port", port, "--config", recipe]
    with running(command, cwd=home, env=env, stdout=subprocess.PIPE, text=True) as process:
        courier = next(line.split()[-1] for line in process.stdout if "Read the Courier" in line)
        assert any(f"Open the console at {url}/" in line for line in process.stdout)
        yield SimpleNamespace(url=url, courier=courier, run=run, site=site)


def test_the_wheel_holds_its_own_code_types_and_licence(demo):
    code = "import gateformer, service, training; print(*gateformer.__path__, *service.__path__)"
    assert {Path(path).parent for path in demo.run("python", "-c", code).stdout.split()} == {
        demo.site
    }
    assert (demo.site / "gateformer" / "py.typed").exists()
    assert list(demo.site.glob("gateformer-*.dist-info/licenses/LICENSE"))
    assert re.fullmatch(r"gateformer \d\S+\n", demo.run("gateformer", "--version").stdout)


def test_its_console_explains_the_feed_of_one_of_the_demos_readers(demo):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{demo.url}/#reader=reader-20")
        expect(page.locator("h1 .keyword")).to_have_count(3, timeout=60_000)
        expect(page.locator("#feed-page .columns")).to_have_css("display", "grid")


def test_three_stories_of_its_courier_make_the_rail_personal_and_show_in_the_console(demo):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.goto(f"{demo.courier}stories/astronomy-2")
        with page.expect_response("**/public/events"):
            page.get_by_role("button", name="Yes, remember").click()
        titles = []
        for _ in range(2):
            link = page.locator("gateformer-rail [part=link]").first
            titles.append(link.text_content())
            link.click()
            expect(page.locator("h1")).to_have_text(titles[-1], timeout=60_000)
        report = page.get_by_role("link", name="the console", exact=True).get_attribute("href")

        def front_page(page):
            with page.expect_response("**/public/recommend") as answer:
                page.goto(demo.courier)
            expect(page.get_by_role("listitem")).to_have_count(5, timeout=60_000)
            return [item["reason"] for item in answer.value.json()["items"]]

        assert any("you read" in reason for reason in front_page(page))
        assert not any("you read" in reason for reason in front_page(browser.new_page()))
        page.goto(report)
        for text in ("earned 2 clicks", *titles):
            expect(page.locator("body")).to_contain_text(text, timeout=60_000)


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/rails.md"])
def test_the_manuals_examples_run_against_it(demo, page):
    # Installing is what the fixture does, and gateformer/test_guide.py has a publisher's site.
    elsewhere = "make ", "pip ", ".venv/bin/gateformer run "
    shell = [block for block in examples(page, "sh") if not block.startswith(elsewhere)]
    for program, blocks in [("python", examples(page, "python")), ("bash -e", shell)][
        : 1 + bool(shell)
    ]:
        script = "\n".join(blocks).replace("http://127.0.0.1:8000", demo.url)
        done = demo.run(*program.split(), "-c", script)
        assert done.stdout
        assert "warning" not in done.stderr
        assert '"status":4' not in done.stdout  # curl succeeds on a refusal
