"""A made-up cluster for the page's tests. `python -m tests.audit.demo` redraws docs/images/audit-report.png."""

import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

from tests.audit.objects import exception, listing, running, write
from tests.audit.output.browser import browser
from tests.support import ROOT, run_admit
from tests.support.objects import container

TEAMS = ["checkout", "search", "payments", "catalog", "data-platform", "identity", "notifications", "mobile", "billing"]
PARTS = ["api", "worker", "gateway", "cache", "indexer", "scheduler", "exporter", "web", "sync", "admin", "events"]


def objects():
    generator = random.Random(7)
    for rank, team in enumerate(TEAMS):
        for name in (f"{team}-{part}{suffix}" for part in PARTS for suffix in ("", "-canary", "-eu")):
            main = container(name.removeprefix(f"{team}-").partition("-")[0])
            main["securityContext"] |= {"allowPrivilegeEscalation": False}
            chance = 0.3 / (1 + rank * 0.45)
            if name == "billing-api" or generator.random() < chance * 0.6:
                main["image"] = f"registry.example/{team}/{main['name']}:2.{generator.randrange(20)}.1"
            if generator.random() < chance * 1.5:
                del main["resources"]["limits"]["memory"]
            if generator.random() < chance * 0.5:
                del main["securityContext"]["runAsNonRoot"]
            if generator.random() < chance * 0.1:
                main["securityContext"]["privileged"] = True
            if generator.random() < chance * 0.9:
                main["securityContext"]["allowPrivilegeEscalation"] = True
            if generator.random() < chance * 0.25:
                main["ports"] = [{"containerPort": 9100, "hostPort": 9100}]
            family = running(name, main, namespace=team)
            if name == "billing-api":
                main["securityContext"]["privileged"] = True
                family = running(name, main, namespace=team)
                for pod in family[2:]:
                    pod["spec"]["containers"].append(container("mesh-proxy", "registry.example/mesh/proxy:1.24"))
            yield from family


def _policy(name, **spec):
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": name}, "spec": spec}


def _forbid(name, assertion, message, fix, **spec):
    rule = {"name": "containers", "forEach": "c in containers", "assert": assertion, "message": message, "fix": fix}
    return _policy(name, match={"kinds": ["Workload"]}, rules=[rule], **spec)


def policies():
    soon, past = (str(date.today() + timedelta(days)) for days in (9, -20))
    root = ["require-run-as-non-root"]
    return [
        _policy("require-image-digest", extends="builtin:core/require-image-digest"),
        _policy("require-run-as-non-root", extends="builtin:core/require-run-as-non-root"),
        _policy("require-resource-limits", extends="builtin:core/require-resource-limits", action="Warn"),
        _forbid(
            "disallow-privileged",
            "!(c.securityContext.privileged)",
            'container "{{ c.name }}" is privileged',
            "remove securityContext.privileged",
            severity="critical",
            link="https://wiki.example/platform/privileged",
        ),
        _forbid(
            "disallow-privilege-escalation",
            "c.securityContext.allowPrivilegeEscalation != `true`",
            'container "{{ c.name }}" may gain privileges',
            "set securityContext.allowPrivilegeEscalation to false",
            action="Warn",
        ),
        _forbid(
            "disallow-host-ports",
            "!(c.ports[?hostPort])",
            'container "{{ c.name }}" uses a port of the node',
            "use a Service in place of hostPort",
            severity="low",
        ),
        exception("search-rootless", root, "moving to rootless images", soon, namespaces=["search"]),
        exception("catalog-vendor", ["require-image-digest"], "the vendor ships only tags", namespaces=["catalog"]),
        exception("old-batch", root, "until the batch system is retired", past, namespaces=["batch"]),
    ]


def page(folder, *args):
    write(folder / "production.json", listing(objects()))
    write(folder / "policies.yaml", *policies())
    done = run_admit("audit", "--from", "production.json", "-p", "policies.yaml", "-o", "html", *args, cwd=folder)
    assert done.returncode == 1, done.stderr
    (folder / "audit.html").write_text(done.stdout, "utf-8")
    return folder / "audit.html"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, browser(Path(name)) as driver:
        driver.get(page(Path(name)).as_uri())
        driver.save_screenshot(str(ROOT / "docs" / "images" / "audit-report.png"))
