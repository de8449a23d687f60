"""What the HTML report shows, in Chromium."""

import json
import re
from collections import Counter

import pytest

from tests.audit.objects import audit_dump, exception, parsed, replica_set, running, stored, write
from tests.support import run_admit
from tests.support.objects import container, pod, policy

pytestmark = pytest.mark.slow

HOSTILE = """</script><!--<img src=x onerror="window.hit=1">'"&amp;{{ 7*7 }}<script>window.hit=1</script>"""


def audit_again(file, *args):
    return run_admit("audit", "--from", "production.json", "-p", "policies.yaml", *args, cwd=file.parent)


@pytest.fixture(scope="module")
def report(demo_audit):
    return parsed(audit_again(demo_audit, "-o", "json"))


def test_totals_and_filters_agree_with_the_json(page, demo_audit, report):
    page.driver.get_log("performance")
    page.open(demo_audit)

    def expect(keep):
        results = [each for each in report["results"] if keep(each)]
        workloads = {json.dumps(each["resource"]) for each in results}
        assert len(workloads) > 1
        assert page.text("#count") == f"{len(results)} findings in {len(workloads)} workloads"
        assert page.count("article") == min(len(workloads), 50)

    assert page.text("h1") == f"{report['workloads']['denied']} of 297 workloads would be denied"
    expect(lambda each: True)
    assert "Fix remove securityContext.privileged" in page.text("article")
    assert "Seen on Pod billing-api-7d9c-aaaaa and 1 more" in page.text("article")
    page.find("#chart-namespace .bar").click()
    expect(lambda each: each["resource"]["namespace"] == "checkout")
    page.choose("severity", "high")
    page.driver.refresh()
    expect(lambda each: (each["resource"]["namespace"], each["severity"]) == ("checkout", "high"))
    page.find("#clear").click()
    page.search("MEMORY payments/")
    expect(lambda each: each["resource"]["namespace"] == "payments" and "memory" in each["message"])

    events = [json.loads(entry["message"])["message"] for entry in page.driver.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = {each["request"]["url"] for each in requests if each["documentURL"].startswith(demo_audit.as_uri())}
    assert {url for url in urls if not url.startswith("data:")} == {demo_audit.as_uri()}


def test_each_workload_is_whole_on_one_page(page, demo_audit, report):
    sizes = "return [...document.querySelectorAll('article')].map((card) => card.querySelectorAll('.finding').length)"
    cards = []
    for number in (1, 2, 3):
        page.open(demo_audit, f"#page={number}")
        cards += zip(page.names, page.run(sizes), strict=True)
    assert sorted(cards) == sorted(Counter(each["resource"]["name"] for each in report["results"]).items())
    page.open(demo_audit, "#namespace=billing&severity=critical")
    assert "The filters hide 2 more findings." in page.text("article")


def test_the_charts_rank_and_count_as_the_terminal_does(page, demo_audit):
    page.open(demo_audit)
    terminal = audit_again(demo_audit).stdout
    for key in ("policy", "namespace"):
        rows = [line.split() for line in re.search(rf"(?ms)^{key.upper()} .*?\n(.*?)\n\n", terminal)[1].splitlines()][
            :7
        ]
        assert page.texts(f"#chart-{key} .label") == [row[0] for row in rows]
        assert page.texts(f"#chart-{key} .total") == [f"{row[-3]} / {sum(map(int, row[-3:]))}" for row in rows]
    assert page.text(".charts h2") == "Workloads by policy"


def test_any_image_finds_a_workload_and_an_exact_name_comes_first(page, tmp_path):
    rule = write(tmp_path / "p.yaml", policy("no-deployments", ["Deployment"]))
    web = running("web", container(image="example/nginx:1"), container("side", "example/cache:2"))
    web[0]["spec"]["template"]["spec"]["initContainers"] = [container("init", "example/setup:1")]
    web[2]["spec"]["containers"].append(container("injected", "example/mesh:1"))
    old = replica_set(web[0], "old", container(image="example/retired:1"), replicas=0)
    others = [*running("a-web", container(image="example/nginx:1.2")), *running("nginx", container(image="other"))]
    page.show(audit_dump([*web, old, *others], "-p", rule, "-o", "html"))
    for search, names in {
        **{image: ["web"] for image in ("cache:2", "example/setup", "example/mesh:1")},
        "retired": [],
        "web": ["web", "a-web"],
        "example/nginx:1": ["web", "a-web"],
        "nginx": ["nginx", "a-web", "web"],
    }.items():
        page.search(search)
        assert page.names == names, search


def test_fixes_are_ranked_by_the_workloads_that_they_clear(page, demo_audit, report):
    needed = {}
    for each in report["results"]:
        if (each["result"], each["action"]) == ("fail", "Deny"):
            needed.setdefault(each["resource"]["name"], set()).add(each["fix"])
    clears = Counter(fix for fixes in needed.values() if len(fixes) == 1 for fix in fixes).most_common()
    page.open(demo_audit, "#view=fixes")
    rows = [*zip(page.texts("#fixes td:nth-child(1)"), page.texts("#fixes td:nth-child(2)"), strict=True)]
    assert rows[:4] == [(fix, f"{number} workloads") for fix, number in clears]
    page.choose("policy", "require-image-digest")
    assert page.texts("#fixes td:nth-child(2)") == [rows[0][1]], "a finding that is filtered out still denies"
    page.find("#fixes .link").click()
    assert set(page.names) == {name for name, fixes in needed.items() if clears[0][0] in fixes}


def test_exceptions_are_announced_at_the_top_and_follow_the_filters(page, demo_audit):
    page.open(demo_audit)
    assert (page.texts("#pressing .badge"), page.top("#pressing") < 300) == (
        ["1 expired exception", "1 expiring exception"],
        True,
    )
    page.find("#see-exceptions").click()
    assert page.texts("#exceptions td b") == ["old-batch", "search-rootless", "catalog-vendor"]
    for address, names in {
        "namespace=batch": ["old-batch"],
        "policy=require-image-digest": ["catalog-vendor"],
        "search=vendor": ["catalog-vendor"],
        "severity=low": [],
    }.items():
        page.open(demo_audit, f"#view=exceptions&{address}")
        assert page.texts("#exceptions td b") == names


def test_an_exception_shows_in_the_namespaces_that_its_globs_match(page, tmp_path):
    globs = {"a": "s*p", "b": "sh?p*", "c": "s*x", "d": "sho"}
    made = [exception(name, ["require-image-digest"], namespaces=[glob], names=["x"]) for name, glob in globs.items()]
    file = write(tmp_path / "e.yaml", *made, exception("e", ["require-image-digest"], names=["x"]))
    page.show(
        audit_dump(running("web"), "-p", "builtin:core", "-p", file, "-o", "html"), "#view=exceptions&namespace=shop"
    )
    assert page.texts("#exceptions td b") == ["a", "b", "e"]


def test_an_impact_names_its_policies_and_opens_on_changes_that_follow_the_filters(page, demo_impact):
    impact = parsed(audit_again(demo_impact, "--current", "builtin:core", "-o", "json"))["impact"]
    page.open(demo_impact)
    assert page.texts("#compared code") == ["builtin:core", "policies.yaml"]
    assert "disallow-host-ports" in page.texts("#compared b")
    assert page.top("#changes td") < 1000
    page.choose("namespace", "search")
    changed = [each["resource"] for each in (*impact["newlyRefused"], *impact["freed"])]
    assert page.texts("#changes td b") == [each["name"] for each in changed if each["namespace"] == "search"]
    assert set(page.texts("#changes .badge")) == {"newly refused", "freed"}
    page.open(demo_impact, "#namespace=search")
    assert page.text("#count") == "2 findings in 2 workloads"


def test_one_of_each_is_singular_and_an_empty_result_names_the_filters(page, tmp_path):
    rule = write(tmp_path / "p.yaml", policy("no-pods", ["Pod"], action="Warn"))
    page.show(audit_dump([stored(pod())], "-p", rule, "-o", "html"))
    assert page.text("h1") == "1 of 1 workload has warnings"
    assert page.text("header .muted").endswith("1 object · 1 rule")
    assert page.text("#count") == "1 finding in 1 workload"
    page.choose("namespace", "shop")
    page.search("nothing")
    assert "No workload matches search “nothing”, namespace “shop”." in page.text(".empty")
    page.find(".empty button").click()
    assert (page.count("article"), page.focused) == (1, "count")


def test_a_policy_is_a_link_only_to_a_web_page(page, demo_audit, tmp_path):
    link = "https://wiki.example/platform/privileged"
    page.open(demo_audit)
    assert (page.find(".source a").get_attribute("href"), page.text(".source a")) == (link, "disallow-privileged")
    (tmp_path / "edited.html").write_text(demo_audit.read_text("utf-8").replace(link, "javascript:void(0)"), "utf-8")
    page.open(tmp_path / "edited.html")
    assert (page.count("a"), page.text(".source p")) == (0, "disallow-privileged")


@pytest.mark.parametrize("impact", [[], ["--impact"]], ids=["audit", "impact"])
def test_hostile_text_stays_text(page, tmp_path, impact):
    hostile = stored(pod(HOSTILE), namespace=HOSTILE)
    hostile["spec"]["containers"] = [container(HOSTILE, HOSTILE)]
    file = write(tmp_path / "e.yaml", exception("e", ["require-image-digest"], HOSTILE, "2001-01-01", names=["other"]))
    page.show(audit_dump([hostile], "-p", "builtin:core", "-p", file, "-o", "html", *impact), "#view=workloads")
    assert page.names == page.texts(".images") == [HOSTILE]
    assert f'container "{HOSTILE}"' in page.text(".message")
    page.find("#show-changes" if impact else "#show-exceptions").click()
    assert HOSTILE in page.text("table")
    assert (page.run("return window.hit"), page.count("img"), page.count("script")) == (None, 0, 2)


def test_a_partial_audit_says_so_first(page, tmp_path):
    page.show(audit_dump(running("web"), "-o", "html"))
    assert (page.text("h1"), page.count("#gaps")) == ("No workload would be denied", 0)
    file = write(tmp_path / "p.yaml", policy("no-exec", ["Pod/exec"]))
    page.show(audit_dump(running("web"), "-p", "builtin:core", "-p", file, "-o", "html"))
    assert "incomplete" in page.text("h1")
    assert "no-exec/rule" in page.text("#gaps")


def test_fifty_thousand_findings(page, record_property):
    def bare(number):
        made = stored(pod(f"app-{number}"), namespace=f"team-{number % 400}")
        made["spec"]["containers"] = [{"name": f"part-{number}", "image": f"registry.example/app-{number}:1"}]
        return made

    page.show(audit_dump(map(bare, range(12_500)), "-o", "html"))
    assert page.text("#count") == "50,000 findings in 12,500 workloads"
    assert page.count("*") < 4000, "what the browser has to lay out does not grow with the findings"
    search = """
        const box = document.getElementById("search"), start = performance.now();
        box.value = arguments[0];
        box.dispatchEvent(new Event("input"));
        document.body.offsetHeight;
        return performance.now() - start;
    """
    times = [round(page.run(search, each)) for each in ("a", "app-1", "app-12499")]
    record_property("search_milliseconds", times)
    assert min(times[:2]) < 1000
    assert page.text("#count") == "4 findings in 1 workload"
