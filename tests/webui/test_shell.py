import re
import socket

from playwright.async_api import expect

from qunyou.cli.server import listen
from qunyou_webui.filters import ago, number, size, yuan
from run import STAMP


async def test_a_phone_s_menu_the_theme_dragging_and_an_ended_session(web, tab):
    await tab.goto("/webui/personas/preset?name=qunyou")
    rows = tab.locator("[data-sortable] li")
    first, second = [await rows.nth(n).get_attribute("id") for n in (0, 1)]
    async with tab.expect_response(lambda response: response.request.method == "POST"):
        await rows.first.locator(".grip").drag_to(rows.nth(1))
    await tab.reload()
    assert [await rows.nth(n).get_attribute("id") for n in (0, 1)] == [second, first]

    await tab.set_viewport_size({"width": 360, "height": 740})
    await expect(tab.get_by_role("navigation", name="主菜单")).to_be_hidden()
    await tab.get_by_role("button", name="菜单").click()
    await tab.get_by_role("button", name="深浅色").click()
    await tab.get_by_role("link", name="设置", exact=True).click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text("设置")
    await expect(tab.locator("html")).to_have_css("color-scheme", "dark")
    assert await tab.evaluate("document.documentElement.scrollWidth") == 360

    await web.post("/webui/logout")
    await tab.get_by_label("给机器人的叮嘱").fill("写了很久的话")
    await tab.get_by_role("button", name="保存").click()
    await expect(tab.get_by_role("alert")).to_contain_text("登录已过期")
    await expect(tab.get_by_label("给机器人的叮嘱")).to_have_value("写了很久的话")


async def test_the_current_tab_is_in_view_on_a_phone_even_after_a_save(tab):
    await tab.set_viewport_size({"width": 320, "height": 480})
    await tab.goto("/webui/lore/tuning?from=elsewhere")
    current = tab.locator(".tabs [aria-current]")
    await expect(current).to_be_in_viewport(ratio=1)
    await tab.get_by_role("button", name="保存").first.click()
    await expect(tab).to_have_url(re.compile("tuning$"))
    await expect(current).to_be_in_viewport(ratio=1)
    await tab.goto("/webui/settings")
    await tab.get_by_role("button", name="菜单").click()
    await expect(tab.locator("#nav [aria-current]")).to_be_in_viewport(ratio=0.9)


async def test_the_limit_on_a_request_is_given_in_megabytes(web, monkeypatch):
    monkeypatch.setattr("qunyou_webui.guard.MAX_BODY_BYTES", 1 << 20)
    reply = await web.post("/webui/safety/words", blocked_words="x" * (1 << 20))
    assert (reply.status, reply.text) == (413, "提交的内容太大，最多 1 MB")


async def test_commands_on_pages_are_the_ones_that_this_owner_can_type(web, data, monkeypatch):
    monkeypatch.setattr("sys.prefix", str(data.parent))
    assert f'qunyou backup 备份.zip --data "{data}"' in (await web.get("/webui/backup")).text
    assert f'qunyou memory import --data "{data}"' in (await web.get("/webui/memory")).text
    monkeypatch.chdir(data.parent)
    (data.parent / STAMP.name).touch()
    page = await web.get("/webui/backup")
    assert "run.py backup 备份.zip" in page.text and "--data" not in page.text


async def test_every_setting_has_a_line_of_help(web):
    for path in ("/webui/settings", "/webui/chats/rules?chat=group:1"):
        html = (await web.request("GET", path)).html
        helps = re.findall(r'<label for="set-(.*?)">.*?<p class="help">(.*?)</p>', html)
        assert helps and not [key for key, text in helps if not text]


def test_pages_are_not_held_back_by_nagle_s_algorithm():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_amounts_read_naturally(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 10_000)
    assert [*map(number, (9999, 10_000, 123_456, 2e8))] == ["9,999", "1万", "12.3万", "2亿"]
    assert [*map(yuan, (0, 0.0012, 1234.5))] == ["¥0.00", "¥0.0012", "¥1,234.50"]
    assert [*map(size, (12, 1536, 5 << 20))] == ["12 B", "1.5 KB", "5 MB"]
    assert [*map(ago, (9990, 9800, 2000, 10_200))] == ["刚刚", "3 分钟前", "2 小时前", "3 分钟后"]
