import json
import runpy
import shutil
import subprocess

import pytest
import yaml

from tests.support import ROOT, program, run_admit
from tests.support.admit import environment
from tests.support.release import CHART, IMAGE
from webhook.kube.kinds import plural

DIGEST = "image.digest=sha256:" + "a" * 64
EVERYTHING = [
    "developers.subjects[0].kind=Group,developers.subjects[0].name=developers",
    "autoscaling.enabled=true,networkPolicy.enabled=true,serviceMonitor.enabled=true,serviceMonitor.labels.a=b",
    "certificates.source=cert-manager,certificates.client.caConfigMap=ca,certificates.client.names={apiserver}",
    "policies.kyverno=true,policies.kyvernoExceptionNamespaces={*},policies.configMaps={team},image.pullSecrets={s}",
    "policies.builtin.pod-security/baseline=Deny,rbac.subjectAccessReviews=true,podLabels.a=b,nodeSelector.a=b",
    "rbac.extraReads[0].apiGroups={apps},rbac.extraReads[0].resources={deployments}",
]


def helm(*values, binary="helm", args=(), chart=CHART):
    command = [program(binary), "template", "admit", chart, "-n", "admit-system", "--kube-version=1.34.0", *IMAGE]
    return subprocess.run([*command, *(f"--set={value}" for value in values), *args], capture_output=True, text=True)


def render(*values, **options):
    result = helm(*values, **options)
    assert result.returncode == 0, result.stderr
    return {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(result.stdout) if o}


def test_generated_files_are_current():
    for path, content in runpy.run_path(str(ROOT / "tools/chart.py"))["generated"]().items():
        assert path.read_text() == content, "run python tools/chart.py"


@pytest.mark.parametrize("values", [[], EVERYTHING], ids=["defaults", "everything"])
@pytest.mark.slow
def test_rendering_is_the_same_every_time_and_in_helm_3(values):
    assert render(*values) == render(*values) == render(*values, binary="helm3")


@pytest.mark.parametrize("binary", ["helm", "helm3"])
@pytest.mark.slow
def test_values_that_an_earlier_release_lacks_act_as_their_defaults(binary, tmp_path):
    """`helm upgrade --reuse-values` puts the installed chart's defaults in place of the new one's."""
    chart = shutil.copytree(CHART, tmp_path / "admit")
    shutil.copy(ROOT / "tests/chart/values-0.1.0.yaml", chart / "values.yaml")
    for values in ([], EVERYTHING):
        assert render(*values, binary=binary, chart=chart) == render(*values, binary=binary)


@pytest.mark.parametrize("binary", ["helm", "helm3"])
def test_a_list_or_a_map_that_is_left_blank_is_empty(binary, tmp_path):
    """Helm removes a key with no value, as when its entries are commented out, and its default with it."""
    (values := tmp_path / "values.yaml").write_text(
        "podLabels:\npodAnnotations:\npolicies: {builtin: null, configMaps: null}\n"
        "audit: {dashboard: {enabled: true, labels: null}}\n"
    )
    objects = render(binary=binary, args=["--values", values])
    assert "--no-default-policy" in objects["Deployment", "admit"]["spec"]["template"]["spec"]["containers"][0]["args"]
    assert "grafana_dashboard" not in objects["ConfigMap", "admit-dashboard"]["metadata"]["labels"]


@pytest.mark.parametrize("binary", ["helm", "helm3"])
@pytest.mark.parametrize(("written", "excluded"), [("", ["admit-system", "kube-system"]), ("[]", ["admit-system"])])
def test_only_an_empty_list_puts_kube_system_behind_the_webhook(binary, written, excluded, tmp_path):
    (values := tmp_path / "values.yaml").write_text(f"webhook:\n  excludeNamespaces: {written}\n")
    reviews, _ = render(binary=binary, args=["--values", values])["ValidatingWebhookConfiguration", "admit"]["webhooks"]
    assert reviews["namespaceSelector"]["matchExpressions"][0]["values"] == excluded


def blanked(values):
    """Values with every scalar left blank, but for those that a blank removes."""
    removable = ("repository", "builtin", "resources", "podSecurityContext", "labels")
    kept = {key: each for key, each in values.items() if key not in removable and not isinstance(each, list)}
    return {key: blanked(each) if isinstance(each, dict) else None for key, each in kept.items()}


@pytest.mark.parametrize("binary", ["helm", "helm3"])
def test_a_scalar_or_a_section_that_is_left_blank_has_its_default(binary, tmp_path):
    scalars = blanked(yaml.safe_load((CHART / "values.yaml").read_text()))
    sections = dict.fromkeys(key for key, each in scalars.items() if each and key != "image")
    on = ["autoscaling.enabled=true,networkPolicy.enabled=true"]
    for blanks, others in ((scalars, []), (scalars, on), (sections, [])):
        (values := tmp_path / "values.yaml").write_text(yaml.safe_dump(blanks))
        assert render(*others, binary=binary, args=["--values", values]) == render(*others, binary=binary)


def test_a_blank_still_removes_what_is_optional():
    objects = render("resources.limits.cpu=null,serviceMonitor.enabled=true,serviceMonitor.interval=null")
    container = objects["Deployment", "admit"]["spec"]["template"]["spec"]["containers"][0]
    assert container["resources"]["limits"] == {"memory": "1Gi"}
    assert "interval" not in objects["ServiceMonitor", "admit"]["spec"]["endpoints"][0]


def test_every_template_fills_in_blanks_first():
    """Helm promises no order among templates."""
    templates = [path for path in (CHART / "templates").iterdir() if not path.name.startswith("_")]
    assert {path.read_text().partition("\n")[0] for path in templates} == {'{{- include "admit.fillBlanks" . -}}'}


def test_nothing_that_the_replicas_write_is_rendered():
    objects = render()
    reviews, policies = objects["ValidatingWebhookConfiguration", "admit"]["webhooks"]
    assert "rules" not in reviews
    assert "caBundle" not in {*reviews["clientConfig"], *policies["clientConfig"]}
    assert "data" not in objects["Secret", "admit-certs"]
    assert reviews["failurePolicy"] == "Fail"
    assert reviews["namespaceSelector"]["matchExpressions"][0]["values"] == ["admit-system", "kube-system"]
    assert not [path for path in (CHART / "templates").iterdir() if "lookup " in path.read_text()]


def test_every_cluster_scoped_object_of_the_release_is_left_out_by_name():
    objects = render(*EVERYTHING, "fullnameOverride=gate")
    configuration = objects.pop(("ValidatingWebhookConfiguration", "gate"))
    assert set(configuration["metadata"]["annotations"]["admit.dev/release-objects"].split(",")) == {
        f"{obj['apiVersion'].partition('/')[0]}/{plural(kind)}/{name}"
        for (kind, name), obj in objects.items()
        if "namespace" not in obj["metadata"]
    }


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("annotations.mine=x", "true"),
        ("annotations=null", "true"),
        (r"annotations.admissions\.enforcer/disabled=no", "no"),
    ],
)
def test_aks_is_told_to_leave_the_webhook_alone_unless_the_values_say_otherwise(value, expected):
    annotations = render(f"webhook.{value}")["ValidatingWebhookConfiguration", "admit"]["metadata"]["annotations"]
    assert annotations["admissions.enforcer/disabled"] == expected


@pytest.mark.parametrize("values", [[], EVERYTHING], ids=["defaults", "everything"])
@pytest.mark.slow
def test_the_chart_passes_its_own_policies(values):
    policies = ["-p", "builtin:core", "-p", "builtin:pod-security/restricted", "-o", "json"]
    pinned = run_admit("check", *policies, "-", input=helm(*values, DIGEST).stdout)
    assert pinned.returncode == 0, pinned.stdout + pinned.stderr
    unpinned = run_admit("check", *policies, "-", input=helm(*values).stdout)
    assert {result["policy"] for result in json.loads(unpinned.stdout)["results"]} == {"require-image-digest"}


def test_bundled_policies_keep_their_names_and_can_be_set_one_by_one():
    own = "policies.builtin.core/require-image-digest=Deny,policies.builtin.core/require-resource-limits=Disabled"
    policies = map(yaml.safe_load, render(own)["ConfigMap", "admit-policies"]["data"].values())
    actions = {policy["metadata"]["name"]: policy["spec"]["action"] for policy in policies}
    assert actions == {"require-image-digest": "Deny", "require-run-as-non-root": "Warn"}


def test_policy_files_arrive_unchanged(tmp_path):
    text = '  # {{ not a template }}\r\nmessage: "{{ object.kind }} é"\n\n'
    (tmp_path / "p").write_bytes(text.encode())
    objects = render("policies.files.object.kind=Policy", args=["--set-file", f"policies.files.team={tmp_path}/p"])
    data = objects["ConfigMap", "admit-policies"]["data"]
    assert (data["team.yaml"], data["object.yaml"]) == (text, "kind: Policy")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        pytest.param("replica=3", "replica", id="unknown-key"),
        pytest.param("webhook.failurPolicy=Fail", "failurPolicy", id="unknown-nested-key"),
        pytest.param("policies.builtin.core=Enforce", "Deny", id="unknown-action"),
        pytest.param("policies.builtin.cor=Deny", "nothing bundled is named", id="unknown-set"),
        pytest.param("image.digest=abc", "digest", id="bad-digest"),
        pytest.param("image.repository=", "set image.repository", id="no-image"),
        pytest.param("certificates.source=secret", "set certificates.secretName", id="no-secret"),
        pytest.param("certificates.secretName=mine", "needs certificates.source=secret", id="unused-secret"),
        pytest.param("certificates.client.names={a}", "needs certificates.client.caConfigMap", id="names-without-ca"),
        pytest.param("policies.builtin.core=Disabled,policies.customResources=false", "no policies", id="no-policies"),
    ],
)
@pytest.mark.slow
def test_mistaken_values_stop_the_render(values, message):
    result = helm(values)
    assert result.returncode != 0
    assert message in result.stderr


@pytest.mark.parametrize("binary", ["helm", "helm3"])
def test_it_renders_with_no_options_but_does_not_install_into_default(binary, cluster):
    for command in (["template", "admit", CHART], ["lint", "--strict", CHART]):
        result = subprocess.run([program(binary), *command], capture_output=True, text=True, env=environment())
        assert result.returncode == 0, result.stdout + result.stderr
    refused = cluster.helm("install", "admit", CHART, binary=binary, check=False)
    assert "give it one of its own" in refused.stderr


def test_the_api_server_accepts_every_option(cluster):
    cluster.namespace("admit-system")
    for values in (EVERYTHING, ["hostNetwork=true,policies.builtin.core=Disabled,priorityClassName=mine"]):
        objects = render(*values).values()
        # The other two groups' CRDs are not installed here.
        items = [o for o in objects if not o["apiVersion"].startswith(("cert-manager.io/", "monitoring.coreos.com/"))]
        listing = {"apiVersion": "v1", "kind": "List", "items": items}
        cluster.kubectl("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f-", input=listing)
