import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from tests.support import run_admit
from webhook.certs import folder, issue, renewal

NOW = datetime(2030, 1, 1, tzinfo=UTC)
NAME = "admit.admit-system.svc"
FIRST = renewal.renew({}, [NAME], NOW)
OTHER = renewal.renew({}, [NAME], NOW)
LEAF, ALL = {"tls.crt", "tls.key"}, set(renewal.NAMES)


def verify(leaf, bundle, name=NAME, now=None):
    builder = PolicyBuilder().store(Store(issue.certificates(bundle))).time(now or datetime.now(UTC))
    builder.build_server_verifier(x509.DNSName(name)).verify(issue.certificates(leaf)[0], [])


@pytest.mark.parametrize(
    ("damage", "days", "name", "replaced"),
    [
        pytest.param({}, 243, NAME, set(), id="under-two-thirds"),
        pytest.param({}, 244, NAME, LEAF, id="leaf-past-two-thirds"),
        pytest.param({}, 2434, NAME, ALL, id="ca-past-two-thirds"),
        pytest.param({}, 4000, NAME, ALL, id="all-expired"),
        pytest.param({}, -1, NAME, ALL, id="made-by-a-clock-far-ahead"),
        pytest.param({}, 0, "renamed.admit-system.svc", LEAF, id="new-name"),
        pytest.param({"tls.crt": FIRST["tls.crt"][:200]}, 0, NAME, LEAF, id="leaf-cut-short"),
        pytest.param({"tls.key": OTHER["tls.key"]}, 0, NAME, LEAF, id="leaf-with-another-key"),
        pytest.param({name: OTHER[name] for name in LEAF}, 0, NAME, LEAF, id="leaf-of-another-ca"),
        pytest.param({"ca.key": b""}, 0, NAME, ALL, id="ca-key-lost"),
        pytest.param({"ca.key": FIRST["tls.key"], "ca.crt": FIRST["tls.crt"]}, 0, NAME, ALL, id="ca-is-a-leaf"),
    ],
)
def test_renewal(damage, days, name, replaced):
    now = NOW + timedelta(days=days)
    after = renewal.renew({**FIRST, **damage}, [name], now)
    assert {entry for entry in ALL if after[entry] != FIRST[entry]} == replaced
    verify(after["tls.crt"], renewal.without_earlier_authorities(after)["ca.crt"], name, now)
    assert renewal.renew(after, [name], now) == after


def test_racing_starts_share_one_ca(tmp_path):
    def start(_):
        folder.provide(tmp_path, [], NOW)
        return folder.read(tmp_path)["tls.crt"]

    with ThreadPoolExecutor(8) as pool:
        (leaf,) = set(pool.map(start, range(8)))
    verify(leaf, (tmp_path / "ca.crt").read_bytes(), "localhost", NOW)


def test_an_old_folder_is_renewed_with_its_names(tmp_path):
    before = folder.issue_into(tmp_path, [NAME], NOW, issue.LEAF_LIFETIME)
    later = NOW + timedelta(days=400)
    folder.provide(tmp_path, [], later)
    verify(folder.read(tmp_path)["tls.crt"], before["ca.crt"], NAME, later)


def test_a_new_name_is_added_to_the_old_ones(tmp_path):
    for names in ([], [NAME]):
        folder.provide(tmp_path, names, NOW)
    assert issue.names_of(issue.certificates(folder.read(tmp_path)["tls.crt"])[0]) == [*folder.LOCAL_NAMES, NAME]


def test_command_issues_renews_and_rotates(tmp_path):
    def run(*args):
        result = run_admit("certs", "--cert-dir", tmp_path / "c", *args)
        assert result.returncode == 0, result.stderr
        assert f"for 10.0.0.1, {NAME}, until" in result.stdout
        return folder.read(tmp_path / "c")

    first = run("--service", "admit.admit-system", "--host", "10.0.0.1")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "c").iterdir()}
    assert modes == {"ca.key": 0o600, "tls.key": 0o600, "ca.crt": 0o644, "tls.crt": 0o644}
    second = run()
    assert second["tls.crt"] != first["tls.crt"]
    verify(second["tls.crt"], first["ca.crt"])
    third = run("--new-ca")
    assert third["ca.key"] != first["ca.key"]
    verify(second["tls.crt"], third["ca.crt"])
    verify(third["tls.crt"], third["ca.crt"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        pytest.param(["--host", "https://a:1"], "is not a host name", id="url"),
        pytest.param(["--host", "bücher.example"], "is not a host name", id="not-ascii"),
        pytest.param(["--service", "admit"], "NAME.NAMESPACE", id="no-namespace"),
        pytest.param(["--cert-dir", "theirs"], "Admit did not issue", id="someone-elses-files"),
        pytest.param(["--cert-dir", "theirs/tls.key"], "cannot keep certificates here", id="a-file"),
    ],
)
def test_command_refuses(tmp_path, args, message):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/tls.key").write_text("precious")
    result = run_admit("certs", *args, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert (tmp_path / "theirs/tls.key").read_text() == "precious"
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["tls.key"]
