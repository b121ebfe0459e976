async def test_the_proxy_serves_distant_providers_only(desk, monkeypatch):
    monkeypatch.setenv("https_proxy", proxy := "http://127.0.0.1:7890")
    monkeypatch.setenv("no_proxy", "direct.example")
    hosts = ("far.example", "direct.example", "127.0.0.1:11434", "192.168.1.2")
    assert [desk.http.proxy(f"https://{host}/v1") for host in hosts] == [proxy, None, None, None]
