"""The manual's alert rules and the dashboard's queries, run by Prometheus's own tool."""

import json
import re
import subprocess

import pytest
import yaml

from tests.support import ROOT, program

(RULES,) = re.findall(r"```yaml\n(groups:\n.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
ALERTS = [rule["alert"] for rule in yaml.safe_load(RULES)["groups"][0]["rules"]]
REJECTED = 'apiserver_admission_webhook_rejection_count{name="validate.admit.dev", error_type="%s"}'
DECISIONS = 'admit_decisions_total{policy="p", rule="r", result="%s"}'
BUCKET = 'admit_request_duration_seconds_bucket{le="%s"}'
RISING, ZERO = "0+60x300", "0x300"
#: Five hours, a minute apart, in which Admit denies much and nothing is wrong with it.
HEALTHY = {
    'admit_policies{pod="a"}': "3x300",
    'admit_policies{pod="b"}': "3x300",
    "admit_healthy": "1x300",
    "admit_policy_resources_rejected": ZERO,
    "admit_certificate_expiry_timestamp_seconds": f"{100 * 86400}x300",
    "admit_audit_last_success_timestamp_seconds": RISING,
    REJECTED % "no_error": RISING,
    DECISIONS % "fail": RISING,
    **{BUCKET % bound: RISING for bound in ("0.5", "2.5", "+Inf")},
}
FAULTS = {
    "none": ({}, None),
    # With mutation on, the API server gives up before it calls the validating webhook.
    "calls to mutate fail": (
        {(REJECTED % "calling_webhook_error").replace("validate.", "mutate."): RISING},
        "AdmitCallsFailing",
    ),
    "calls fail": ({REJECTED % "calling_webhook_error": RISING}, "AdmitCallsFailing"),
    "calls fail open": (
        {'apiserver_admission_webhook_fail_open_count{name="validate.admit.dev"}': RISING},
        "AdmitCallsFailing",
    ),
    "one replica": ({'admit_policies{pod="b"}': "3"}, "AdmitNotRedundant"),
    "no replica": ({'admit_policies{pod="a"}': "3", 'admit_policies{pod="b"}': "3"}, "AdmitNotRedundant"),
    "a job fails": ({"admit_healthy": ZERO}, "AdmitJobFailing"),
    "a broken policy": ({"admit_policy_resources_rejected": "1x300"}, "AdmitPolicyNotInForce"),
    "refused rules": ({'admit_policies_not_registered{policy="p"}': "1x300"}, "AdmitPolicyNotInForce"),
    "no access": ({'admit_policies_missing_data{policy="p"}': "1x300"}, "AdmitPolicyMissingData"),
    "a week left": ({"admit_certificate_expiry_timestamp_seconds": f"{7 * 86400}x300"}, "AdmitCertificateExpiring"),
    "errors": ({DECISIONS % "error": RISING}, "AdmitRuleErrors"),
    "slow": ({BUCKET % "0.5": ZERO}, "AdmitSlow"),
    "no scan": ({"admit_audit_last_success_timestamp_seconds": ZERO}, "AdmitAuditStale"),
}


def promtool(folder, *args):
    done = subprocess.run([program("promtool"), *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("changes", "alert"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fires_its_alert_and_no_other(tmp_path, changes, alert):
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "4h",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    series = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (tmp_path / "rules.yaml").write_text(RULES)
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
    promtool(tmp_path, "test", "rules", "test.yaml")


def test_every_alert_has_a_fault():
    assert {alert for _, alert in FAULTS.values()} == {None, *ALERTS}


def test_the_alerts_metrics_are_exported(serve):
    server = serve()
    exported = set(re.findall(r"^# TYPE (\w+)", server.request("GET", "/metrics").body.decode(), re.MULTILINE))
    used = {name.removesuffix("_bucket") for name in re.findall(r"\badmit_(?!audit_)\w+", RULES)}
    assert used - exported == {"admit_policies_not_registered"}  # Exported only with --webhook-config.


def test_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((ROOT / "charts/admit/files/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert queries
    rules = [{"record": f"q{n}", "expr": re.sub(r"\[\$\w+\]", "[5m]", query)} for n, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool(tmp_path, "check", "rules", "rules.yaml")
