import socket
import ssl
import sys

import pytest
import truststore

from qunyou.llm.http import Http
from qunyou.llm.types import ModelError


async def test_the_proxy_serves_distant_providers_only(desk, monkeypatch):
    monkeypatch.setenv("https_proxy", proxy := "http://127.0.0.1:7890")
    monkeypatch.setenv("no_proxy", "direct.example")
    hosts = ("far.example", "direct.example", "127.0.0.1:11434", "192.168.1.2")
    assert [desk.http.proxy(f"https://{host}/v1") for host in hosts] == [proxy, None, None, None]


async def test_a_proxy_that_is_turned_off_is_named_and_then_left(desk, monkeypatch):
    monkeypatch.setattr("qunyou.llm.http.is_local", lambda _: False)
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ModelError, match="关掉系统代理"):
            await desk.ask()
    monkeypatch.delenv("http_proxy")
    assert (await desk.ask()).text == "收到"


async def test_on_macos_the_system_checks_certificates(monkeypatch):
    """docs.python.org/3/using/mac.html: its installer leaves `ssl` without root certificates."""
    http = Http()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        tls = http.tls
    assert isinstance(tls, truststore.SSLContext) and http.session.connector._ssl is tls
    assert tls.check_hostname and tls.verify_mode == ssl.CERT_REQUIRED
    await http.close()
