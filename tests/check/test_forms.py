"""Placeholders, SOPS files and other tools' files, through the command."""

from tests.check.examples import BAD, DIGEST, GOOD, LIMITS, SETTINGS

ENC = "ENC[AES256_GCM,data:bWFkZQ==,iv:AAAA,tag:BBBB,type:str]"


def test_a_variable_leaves_open_only_the_rules_that_need_it(write, check):
    text = BAD.replace("1Gi", "${MEMORY}").replace("  name: web", "  name: ${APP}", 1)
    done = check(write("a.yaml", text))
    assert (done.exit_code, done.verdicts) == (1, {DIGEST: "fail", LIMITS: "unknown"})
    assert {result["resource"]["name"] for result in done.results} == {"${APP}"}


def test_a_wholly_encrypted_object_keeps_a_run_from_passing(write, check):
    write("a.yaml", GOOD)
    write(".sops.yaml", "creation_rules: []\n")
    write("secret.yaml", f"apiVersion: {ENC}\nkind: {ENC}\nmetadata:\n  name: {ENC}\nsops:\n  mac: {ENC}\n")
    done = check(".", output="text")
    assert done.exit_code == 3 and "secret.yaml:2" in done.stdout


def test_a_test_step_may_share_its_file_with_objects(write, check):
    write("00-install.yaml", "apiVersion: kuttl.dev/v1beta1\nkind: TestStep\n---\n" + SETTINGS)
    assert check(".").exit_code == 0
    assert "a document for kuttl" in check("00-install.yaml").stderr


def test_a_removed_version_is_an_error_unless_the_cluster_is_said_to_have_it(write, check):
    write("a.yaml", "apiVersion: networking.k8s.io/v1beta1\nkind: Ingress\nmetadata: {name: a}\n")
    assert (check("a.yaml").exit_code, check("--allow-unknown", "a.yaml").exit_code) == (2, 0)
