import httpx2
import pytest

from webhook.base.proxy import proxy_for


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "a.test, 10.96.0.0/12", True),
        ("10.96.0.1", "10.0.0.0/16", False),
        ("10.96.0.1", "10.96.0.1:443", True),
        ("10.96.0.1:6443", "10.96.0.1:443", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("api.a.test", "A.test", True),
        ("api.a.test", "*.a.test", True),
        ("a.test", ".a.test", False),
        ("data.test", "a.test,,", False),
        ("a.test", "*", True),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy(monkeypatch, server, no_proxy, direct):
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("no_proxy", no_proxy)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    url = httpx2.URL(f"https://{server}")
    assert proxy_for(url, "") == (None if direct else "http://127.0.0.1:3128")
    assert proxy_for(url, "socks5://127.0.0.1:1080") == "socks5://127.0.0.1:1080"


def test_a_bad_proxy_is_named_without_its_password():
    with pytest.raises(ValueError, match=r"^proxy-url is not an http://, https:// or socks5:// URL$"):
        proxy_for(httpx2.URL("https://a.test"), "socks4://me:hunter2@127.0.0.1")
