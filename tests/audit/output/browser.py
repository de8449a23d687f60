"""Chromium from PATH, with nothing to download and no traffic of its own."""

import contextlib
import os

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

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


def use_scheme(driver, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


class Page:
    """The HTML report, as a reader handles it."""

    def __init__(self, driver, folder):
        self.driver, self.run, self._folder = driver, driver.execute_script, folder

    def open(self, file, address=""):
        self.driver.get("about:blank")
        self.driver.get(file.as_uri() + address)

    def show(self, done, address=""):
        (self._folder / "report.html").write_text(done.stdout, "utf-8")
        self.open(self._folder / "report.html", address)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector)

    def count(self, selector):
        return len(self.texts(selector))

    def top(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().top", self.find(selector))

    def choose(self, key, value):
        Select(self.find(f"#{key}")).select_by_value(value)

    def search(self, text):
        self.find("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    @property
    def names(self):
        return self.texts("h3 span:first-child")

    @property
    def address(self):
        return self.run("return location.hash")

    @property
    def focused(self):
        return self.run("return document.activeElement.id || document.activeElement.value")
