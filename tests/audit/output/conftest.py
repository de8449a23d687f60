import pytest

from tests.audit import demo
from tests.audit.output.browser import Page, browser, resize, use_scheme


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("browser")) as driver:
        yield driver


@pytest.fixture
def page(driver, tmp_path):
    yield Page(driver, tmp_path)
    resize(driver, 1280, 1000)
    use_scheme(driver, "light")
    assert driver.get_log("browser") == [], "neither an error nor a refusal by the page's own security policy"


@pytest.fixture(scope="session")
def demo_audit(tmp_path_factory):
    return demo.page(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="session")
def demo_impact(tmp_path_factory):
    return demo.page(tmp_path_factory.mktemp("impact"), "--current", "builtin:core")
