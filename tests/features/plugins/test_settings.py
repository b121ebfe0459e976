"""A plugin's settings form."""

import zipfile

from qunyou.features.backup.archive import write_backup
from tests.features.plugins.support import PAGE, install, say
from tests.harness import SELF, saved_settings

PLUGIN = """
@plugin.settings
class Settings(BaseModel):
    limit: int = Field(8, ge=1, title="人数上限")
    loud: bool = True
    mode: Literal["快", "慢"] = "快"
    note: str = "默认"
    admins: list[int] = []
    prices: dict[str, float] = {"茶": 1.5}
    api_key: str = ""
    pin: SecretStr

@plugin.command("看")
async def show(ctx: Context, name: str):
    value = getattr(ctx.settings, name)
    return repr(value) if name != "pin" else len(value.get_secret_value())

@plugin.command("漏")
async def leak(ctx: Context):
    raise ValueError(ctx.settings.api_key)
"""
KEY, PIN = "hunter2-hunter2", "correct-horse"


async def form_of(web):
    return (await web.get(PAGE)).form(f"{PAGE}/settings")


def fields(**typed):
    return {f"demo.{name}": value for name, value in typed.items()}


async def test_what_the_owner_fills_in_reaches_the_code_and_secrets_stay_hidden(bot, web, tmp_path):
    await install(bot, PLUGIN)
    assert "还没有设置好：pin 不能缺少" in (await web.get(PAGE)).text
    assert "还没有设置好" in (await say(bot, "/看 limit"))[0]
    wrong = await web.submit(await form_of(web), fields(limit="0", note="留着"))
    assert wrong.status == 422 and "不能小于 1" in wrong.text
    assert wrong.find(name="demo.note")[0]["value"] == "留着"
    assert (await web.submit(await form_of(web), fields(prices="{茶}"))).status == 422
    assert "plugin_settings" not in saved_settings(bot.data)
    assert "插件暂时用不了" in (await web.submit(await form_of(web), fields(limit="9"))).text

    typed = fields(limit="１２", loud="false", mode="慢", note="", admins="1\n\n2", api_key=KEY)
    page = await web.submit(await form_of(web), typed | fields(pin=PIN))
    kept = {"limit": 12, "loud": False, "mode": "慢", "note": "", "admins": [1, 2]}
    assert saved_settings(bot.data)["plugin_settings"] == {"demo": kept}
    await web.submit(await form_of(web))
    for name, value in (kept | {"pin": len(PIN), "prices": {"茶": 1.5}}).items():
        assert await say(bot, f"/看 {name}") == [repr(value)]
    assert await say(bot, "/漏") == ["***"]
    assert bot.runtime.models.scrub(f"{KEY} {PIN}") == "*** ***"  # As the log is.
    write_backup(bot.runtime.config.paths, tmp_path / "web.zip", secrets=False)
    with zipfile.ZipFile(tmp_path / "web.zip") as backup:
        everything = page.body + b"".join(map(backup.read, backup.namelist()))
    assert KEY.encode() not in everything and PIN.encode() not in everything
    await web.submit(await form_of(web), {"_clear.demo.api_key": "true"})
    assert await say(bot, "/看 api_key") == ["''"]


async def test_saved_settings_outlast_new_versions_failed_loads_and_stale_pages(bot, web):
    await install(bot, PLUGIN)
    stale = await form_of(web)
    await web.submit(await form_of(web), fields(limit="20", note="我的", pin=PIN))
    await web.submit(stale, fields(mode="慢"))
    assert (await web.submit(stale, fields(limit="30"))).status == 409
    await install(bot, PLUGIN.replace("ge=1", "le=10").replace("note:", "other:"))
    assert "暂时用默认值：人数上限 不能大于 10" in (await web.get(PAGE)).text
    assert await say(bot, "/看 limit") == ["8"]
    assert (await web.submit(await form_of(web), fields(other="新的"))).status == 200
    await install(bot, "syntax error here")
    await bot.stop()
    earlier = bot.qq  # A new client would use its message ids again.
    await bot.start(connect=False)
    bot.qq = await bot.connect(SELF, earlier)
    await install(bot, PLUGIN)
    for name, value in {"limit": 20, "note": "我的", "mode": "慢", "pin": len(PIN)}.items():
        assert await say(bot, f"/看 {name}") == [repr(value)]
