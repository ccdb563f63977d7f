"""Traces of the executor example, recorded afresh, and a browser for the report."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urldefrag

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from programs import record_example

# These keep XProf from looking for a cloud metadata server. They must be set before any test imports it.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["TPU_SKIP_MDS_QUERY"] = "1"


@pytest.fixture(scope="session")
def steps() -> int:
    return 6


@pytest.fixture(scope="session")
def grouped_trace(tmp_path_factory: pytest.TempPathFactory, steps: int) -> Path:
    return record_example(tmp_path_factory.mktemp("grouped"), f"--steps={steps}")


@pytest.fixture(scope="session")
def ungrouped_trace(tmp_path_factory: pytest.TempPathFactory, steps: int) -> Path:
    return record_example(tmp_path_factory.mktemp("ungrouped"), f"--steps={steps}", "--no-group")


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium must be on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser, tmp_path: Path) -> Iterator[Page]:
    """Fails the test on any message, error or dialog, and any request but the one for the report."""
    expect.set_options(timeout=30_000)
    problems: list[str] = []
    requests: list[str] = []
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 2400}) as context:
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda request: requests.append(urldefrag(request.url).url))
        yield page
    assert problems == []
    assert set(requests) == {(tmp_path / "report.html").as_uri()}
