"""Moving about in the HTML report, and reading it by keyboard, on a phone, in the dark and on paper."""

import pytest
from selenium.webdriver.common.keys import Keys

from tests.audit.objects import UNPINNED, audit_dump, exception, running, write
from tests.audit.output.browser import resize, use_scheme
from tests.support.objects import container, policy

pytestmark = pytest.mark.slow

#: The contrast of each visible text with what lies behind it, as WCAG defines it.
CONTRASTS = """
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    function luminance(colours) {
        for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
        const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    }
    const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
    return [...document.body.querySelectorAll("*")]
        .filter((node) => node.checkVisibility() && (hasText(node) || node.matches("input, select")))
        .map((node) => {
            const behind = [];
            for (let at = node; at; at = at.parentElement) {
                if (getComputedStyle(at).opacity < 1) return [0, node.outerHTML];
                behind.unshift(getComputedStyle(at).backgroundColor);
            }
            const ink = getComputedStyle(node, node.placeholder ? "::placeholder" : null).color;
            const pair = [luminance(behind) + 0.05, luminance([...behind, ink]) + 0.05];
            return [Math.max(...pair) / Math.min(...pair), node.outerHTML.slice(0, 100)];
        });
"""


def test_back_undoes_each_step_and_the_address_keeps_the_page(page, demo_audit):
    page.open(demo_audit)
    steps = [
        lambda: page.choose("verdict", "warned"),
        lambda: page.find("#next").click(),
        lambda: page.search("checkout"),
        lambda: page.find("#show-fixes").click(),
        lambda: page.find("#fixes .link").click(),
        lambda: page.find("#clear").click(),
    ]

    def seen():
        return page.address, page.text("#count"), page.names, page.find("#search").get_property("value")

    history = []
    for step in steps:
        history.append(seen())
        step()
    assert history[2][0] == "#verdict=warned&page=2"
    for expected in reversed(history):
        page.driver.back()
        assert seen() == expected
    page.open(demo_audit, history[2][0])
    assert seen() == history[2]


@pytest.mark.parametrize(
    ("address", "count"),
    [
        ("#namespace=checkout&severity=high", "13 findings in 11 workloads"),
        ("#standing=excepted", "7 findings in 7 workloads"),
        ("#search=MEMORY+payments%2F&policy=require-resource-limits&standing=warned", "11 findings in 11 workloads"),
        ("#namespace=tidy", "0 findings in 0 workloads"),
        ("#view=constructor&page=-3&%", "178 findings in 135 workloads"),
        ("#view=changes&page=99", "178 findings in 135 workloads"),
    ],
)
def test_saved_and_mistyped_addresses(page, demo_audit, address, count):
    page.open(demo_audit, address)
    assert (page.text("#count"), bool(page.names)) == (count, count[0] != "0")


def test_focus_and_scroll_position(page, demo_audit):
    page.open(demo_audit)
    place = page.top("#search")
    page.find("#chart-namespace .bar").send_keys(Keys.ENTER)
    assert (page.address, page.focused, page.top("#search")) == ("#namespace=checkout", "checkout", place)
    page.find("#clear").send_keys(Keys.ENTER)
    assert (page.address, page.focused) == ("", "clear")

    page.run("scrollTo(0, document.body.scrollHeight)")
    bottom = page.run("return scrollY")
    page.find("#more").send_keys(Keys.ENTER)
    assert (page.focused, 52 < page.top("article") < 200) == ("count", True)
    page.driver.back()
    page.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    assert page.run("return scrollY") == bottom
    page.choose("verdict", "warned")
    assert 52 < page.top("article") < 200, "new results start in view, below the filters"

    page.find("#next").send_keys(Keys.ENTER, Keys.ENTER, Keys.ENTER)
    assert (page.text("#page"), page.focused) == ("Page 2 of 2", "next")
    page.find("#show-fixes").send_keys(Keys.ENTER)
    for leaves in ("#fixes .link", "#chosen-fix"):
        page.find(leaves).send_keys(Keys.ENTER)
        assert page.focused == "count"


def test_printing_has_all_that_the_filters_select(page, demo_audit):
    page.open(demo_audit, "#verdict=warned&page=2")
    on_screen, count = page.names, page.text("#count")
    page.run("addEventListener('beforeprint', () => (window.printed = document.body.innerHTML))")
    use_scheme(page.driver, "dark")
    assert page.driver.execute_cdp_cmd("Page.printToPDF", {})["data"]
    printed = page.run("return window.printed").partition("<script")[0]
    assert len(on_screen) < printed.count("<article") == int(count.split()[-2]) == 100
    assert "Only what matches verdict “warned”." in printed
    assert page.names == on_screen


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(page, demo_audit, demo_impact, tmp_path, scheme, record_property):
    use_scheme(page.driver, scheme)
    unknown = policy("labelled", ["Workload"], "namespaceObject.metadata.labels.team")
    unused = exception("unused", ["labelled"], names=["none"])
    file = write(tmp_path / "p.yaml", unknown, policy("no-exec", ["Pod/exec"]), unused)
    page.show(audit_dump(running("web", container(image=UNPINNED)), "-p", file, "-o", "html"))
    assert page.count(".badge.undecided") and page.count("#gaps")
    measured = page.run(CONTRASTS)
    views = ["#namespace=search", "#search=billing-api", "#view=fixes", "#view=exceptions", "#fix=none"]
    for file, address in [*((demo_audit, each) for each in views), (demo_impact, "")]:
        page.open(file, address)
        measured += page.run(CONTRASTS)
    record_property("lowest_contrast", min(measured)[0])
    assert len(measured) > 500
    assert [each for each in measured if each[0] < 4.5] == []


def test_every_view_fits_a_phone(page, demo_audit, demo_impact):
    resize(page.driver, 390, 800)
    for file, address in [
        (demo_audit, ""),
        (demo_impact, ""),
        (demo_audit, "#view=fixes"),
        (demo_audit, "#view=exceptions"),
    ]:
        page.open(file, address)
        assert page.run("return document.documentElement.scrollWidth") <= 390
        widths = page.run("return [...document.querySelectorAll('td > div')].map((each) => each.clientWidth)")
        assert all(width > 200 for width in widths)
    assert len(widths) == 21
