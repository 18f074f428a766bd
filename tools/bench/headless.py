"""Starts headless Chromium, kept off the network, for the HTML report's benchmark and tests."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1400,900"]


@contextlib.contextmanager
def chromium() -> Iterator[WebDriver]:
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        raise FileNotFoundError("chromium and chromedriver must be on PATH")
    options = Options()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Chromium's sandbox refuses to start as root.
    options.arguments.extend(FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []))
    with WebDriver(service=Service(driver), options=options) as session:
        yield session
