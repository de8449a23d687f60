"""The HTML report, in Chromium."""

import json

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.audit import demo
from tests.audit.objects import UNPINNED, audit_dump, exception, parsed, running, stored, write
from tests.audit.output.browser import browser, resize
from tests.support import run_admit
from tests.support.objects import container, pod, policy

HOSTILE = """</script><!--<img src=x onerror="window.hit=1">'"&amp;{{ 7*7 }}<script>window.hit=1</script>"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("browser")) as driver:
        yield driver


@pytest.fixture
def show(driver, tmp_path):
    def show(done, address=""):
        (tmp_path / "report.html").write_text(done.stdout, "utf-8")
        driver.get("about:blank")
        driver.get((tmp_path / "report.html").as_uri() + address)

    yield show
    assert driver.get_log("browser") == [], "neither an error nor a refusal by the page's own security policy"


def text(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector).text


def count(driver, selector):
    return driver.execute_script("return document.querySelectorAll(arguments[0]).length", selector)


def test_totals_charts_and_filters_agree_with_the_json(driver, show, tmp_path):
    driver.get_log("performance")
    page = demo.page(tmp_path)
    report = parsed(run_admit("audit", "--from", "production.json", "-p", "policies.yaml", "-o", "json", cwd=tmp_path))
    driver.get(page.as_uri())

    def expect(keep):
        results = [each for each in report["results"] if keep(each)]
        workloads = {json.dumps(each["resource"]) for each in results}
        assert len(workloads) > 1
        assert text(driver, "#count") == f"{len(results)} findings in {len(workloads)} workloads"
        assert count(driver, ".finding") == min(len(results), 100)
        return len(results)

    assert text(driver, "h1") == f"{report['workloads']['denied']} of 297 workloads would be denied"
    total = expect(lambda each: True)
    assert sum(int(cell.text) for cell in driver.find_elements(By.CSS_SELECTOR, "#chart-policy .total")) == total
    assert "Fix remove securityContext.privileged" in text(driver, "article")
    assert "Seen on Pod billing-api-7d9c-aaaaa and 1 more" in text(driver, "article")
    assert "old-batch expired" in text(driver, "#exceptions")
    driver.find_element(By.ID, "more").click()
    assert count(driver, ".finding") == total - 100

    driver.find_element(By.CSS_SELECTOR, "#chart-namespace .bar").click()
    expect(lambda each: each["resource"]["namespace"] == "checkout")
    Select(driver.find_element(By.ID, "severity")).select_by_value("high")
    driver.refresh()
    expect(lambda each: (each["resource"]["namespace"], each["severity"]) == ("checkout", "high"))
    driver.find_element(By.ID, "clear").click()
    driver.find_element(By.ID, "search").send_keys("MEMORY payments/")
    expect(lambda each: each["resource"]["namespace"] == "payments" and "memory" in each["message"])

    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = {each["request"]["url"] for each in requests if each["documentURL"].startswith(page.as_uri())}
    assert {url for url in urls if not url.startswith("data:")} == {page.as_uri()}

    resize(driver, 390, 800)
    overflow = driver.execute_script("return document.documentElement.scrollWidth")
    resize(driver, 1280, 1000)
    assert overflow <= 390


def test_a_link_to_a_namespace_with_no_findings_shows_none(driver, show):
    show(audit_dump(running("web", container(image=UNPINNED)), "-o", "html"), "#namespace=tidy")
    assert (text(driver, "#count"), count(driver, ".finding")) == ("0 findings in 0 workloads", 0)


@pytest.mark.parametrize("impact", [[], ["--impact"]], ids=["audit", "impact"])
def test_hostile_text_stays_text(driver, show, tmp_path, impact):
    hostile = stored(pod(HOSTILE), namespace=HOSTILE)
    hostile["spec"]["containers"] = [container(HOSTILE, HOSTILE)]
    file = write(tmp_path / "e.yaml", exception("e", ["require-image-digest"], HOSTILE, "2001-01-01", names=["other"]))
    show(audit_dump([hostile], "-p", "builtin:core", "-p", file, "-o", "html", *impact))
    assert text(driver, "article h3 span") == HOSTILE
    assert f'container "{HOSTILE}"' in text(driver, ".message")
    assert HOSTILE in text(driver, "details")
    assert (driver.execute_script("return window.hit"), count(driver, "img"), count(driver, "script")) == (None, 0, 2)


def test_a_partial_audit_says_so_first(driver, show, tmp_path):
    show(audit_dump(running("web"), "-o", "html"))
    assert (text(driver, "h1"), count(driver, "#gaps")) == ("No workload would be denied", 0)
    file = write(tmp_path / "p.yaml", policy("no-exec", ["Pod/exec"]))
    show(audit_dump(running("web"), "-p", "builtin:core", "-p", file, "-o", "html"))
    assert "incomplete" in text(driver, "h1")
    assert "no-exec/rule" in text(driver, "#gaps")


def test_fifty_thousand_findings(driver, show, record_property):
    def bare(number):
        made = stored(pod(f"app-{number}"), namespace=f"team-{number % 400}")
        made["spec"]["containers"] = [{"name": f"part-{number}", "image": f"registry.example/app-{number}:1"}]
        return made

    show(audit_dump(map(bare, range(12_500)), "-o", "html"))
    assert text(driver, "#count") == "50,000 findings in 12,500 workloads"
    assert count(driver, "*") < 3000, "what the browser has to lay out does not grow with the findings"
    search = """
        const box = document.getElementById("search"), start = performance.now();
        box.value = arguments[0];
        box.dispatchEvent(new Event("input"));
        document.body.offsetHeight;
        return performance.now() - start;
    """
    record_property("search_milliseconds", [round(driver.execute_script(search, each)) for each in ("a", "app-12499")])
    assert text(driver, "#count") == "4 findings in 1 workload"
