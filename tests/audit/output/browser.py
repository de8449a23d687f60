"""Chromium from PATH, with nothing to download and no traffic of its own."""

import contextlib
import os

from selenium import webdriver

from tests.support import program

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --hide-scrollbars"
)


def resize(driver, width, height):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@contextlib.contextmanager
def browser(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = str(program("chromium"))
    for flag in (*FLAGS.split(), f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given the driver's path, selenium does not go looking for one.
    driver = webdriver.Chrome(options, webdriver.ChromeService(str(program("chromedriver"))))
    try:
        resize(driver, 1280, 1000)
        yield driver
    finally:
        driver.quit()
