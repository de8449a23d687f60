"""What the chart gives the webhook and the audit for reaching registries."""

import json

import pytest

from tests.chart.test_render import render

VALUES = {
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
    "registries": {
        "pullSecrets": ["ghcr"],
        "credentialHelpers": {"ecr.test": "ecr-login"},
        "serviceAccountAnnotations": {"role": "puller"},
        "certificateAuthorities": {"r.test:5000": "PEM\n"},
        "trustedRoot": "{}",
        "hosts": ["a.test", "b.test"],
        "env": {"HTTPS_PROXY": "http://proxy.test"},
    },
}


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    (values := tmp_path_factory.mktemp("values") / "values.json").write_text(json.dumps(VALUES))
    return render(args=["-f", values])


@pytest.mark.parametrize("name", ["admit", "admit-audit"])
def test_each_variable_leads_to_what_is_mounted(objects, name):
    pod = objects["Deployment", name]["spec"]["template"]["spec"]
    [container], volumes = pod["containers"], {each["name"]: each for each in pod["volumes"]}
    env = {each["name"]: each["value"] for each in container["env"]}
    mounted = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}
    source = mounted[env["DOCKER_CONFIG"]]["configMap"]
    data = objects["ConfigMap", source["name"]]["data"]
    files = {each["path"]: data[each["key"]] for each in source["items"]}
    assert json.loads(files["config.json"]) == {"credHelpers": {"ecr.test": "ecr-login"}}
    assert files["certs.d/r.test:5000/ca.crt"] == "PEM\n"
    assert files[env["ADMIT_TRUSTED_ROOT"].removeprefix(env["DOCKER_CONFIG"] + "/")] == "{}"
    assert mounted[env["ADMIT_PULL_SECRETS"] + "/ghcr"]["secret"] == {"secretName": "ghcr", "optional": True}
    assert (env["ADMIT_REGISTRY_HOSTS"], env["HTTPS_PROXY"]) == ("a.test,b.test", "http://proxy.test")
    assert objects["ServiceAccount", name]["metadata"]["annotations"] == {"role": "puller"}
    assert objects["NetworkPolicy", name]["spec"]["policyTypes"] == ["Ingress", "Egress"]


def test_they_grant_nothing_and_by_default_nothing_is_mounted(objects):
    plain = render("networkPolicy.enabled=true")
    assert [key for key in plain if "Role" in key[0] and plain[key] != objects[key]] == []
    assert not any(word in json.dumps(list(plain.values())) for word in ("admit-registries", "ADMIT_PULL", "Egress"))
