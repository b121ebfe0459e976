import pytest
import yaml
from aiohttp.test_utils import RawTestServer
from aiohttp.web import Response, json_response

from qunyou.testing import ScriptedModel, call, fail
from tests.harness import KEY, group, stored_text, write
from tests.trash import bring_back, in_trash

NEW_KEY = "new-key-9876543210"


@pytest.fixture
def file(bot):
    return bot.runtime.config.paths.providers


def saved(file):
    return yaml.safe_load(file.read_text("utf-8"))


async def test_edits_apply_at_once_and_keep_what_the_page_does_not_know(bot, web, file, model):
    write(
        file,
        f"# 备注\ntest:\n  URL: {model.url}\n  api_key: {KEY}\n  proxy: x\n  models:\n"
        "  - {model: chat, type: atri-think, odd: 1, pricing: {input: 9, unit: cny}}\n"
        "voice: {provider_type: tts, url: x, models: []}\n",
    )
    bot.set(model_think="chat", model_fallbacks=["chat"])
    form = {"provider": "test", "old": "chat", "model": "better", "name": "主力", "type": ["chat"]}
    await web.post("/webui/models/edit", form | {"pricing.input": "１.５", "data": '{"top_k": 3}'})
    await web.post("/webui/models/providers/change", provider="test", url=model.url, key=NEW_KEY)
    assert await bot.ask("在吗") == ["收到"]
    asked = model.requests[-1]
    assert (asked.body["model"], asked.body["top_k"], asked.key) == ("better", 3, NEW_KEY)
    (entry,) = saved(file)["test"]["models"]
    assert (entry["type"], entry["odd"]) == ("atri-think", 1)
    assert (entry["pricing"]["input"], entry["pricing"]["unit"]) == (1.5, "cny")
    assert saved(file)["test"]["proxy"] == "x" and "voice" in saved(file)
    assert "# 备注" in file.read_text("utf-8")
    settings = bot.runtime.config.settings
    assert (settings.model_think, settings.model_fallbacks) == ("主力", ("主力",))
    for path in ("", "/edit?provider=test&old=主力"):
        assert NEW_KEY not in (await web.request("GET", f"/webui/models{path}")).html


async def test_comments_stay_with_their_entries(web, file, model):
    write(
        file,
        f"# 开头\ntest:\n  url: {model.url}  # 中转站\n  proxy: 'a #b'\n  models:\n"
        "  - model: old  # 太贵\n    # 快到期\n  - model: chat\n    note: |\n      # 正文\n# 结尾",
    )
    for _ in range(2):
        await web.post("/webui/models/providers/change", provider="test", name="甲", url=model.url)
    await web.post("/webui/models/remove", provider="test", old="old")
    text = file.read_text("utf-8")
    assert text.startswith(f"# 开头\ntest:\n  url: {model.url}  # 中转站\n")
    assert text.count("# 结尾") == 1 and text.endswith("\n# 太贵\n# 快到期\n")
    assert (text.count("#b"), text.count("# 正文")) == (1, 1)
    assert saved(file)["test"]["models"] == [{"model": "chat", "note": "# 正文\n"}]


async def test_a_save_changes_one_place_and_no_value(web, file, model):
    write(
        file,
        f"test: &a\n  url: {model.url}\n  api_key: '0123'\n  models:  # 甲\n    # 乙\n  - old\n"
        "  - model: 'on'\n    data: {least: 1.0e-05}\nspare:\n  <<: *a\n",
    )
    before = saved(file)
    await web.post("/webui/models/remove", provider="spare", old="old")
    assert saved(file)["test"] == before["test"]
    assert saved(file)["spare"] == before["test"] | {"models": before["test"]["models"][1:]}
    assert [file.read_text("utf-8").count(note) for note in ("# 甲", "# 乙")] == [1, 1]


async def test_a_second_provider_becomes_the_fallback_and_can_be_removed(bot, web, model):
    async with ScriptedModel() as spare:
        reply = await web.post(
            "/webui/models/providers/add", vendor="other", url=spare.url, key="k"
        )
        assert reply.find(tag="option", value="scripted")
        await web.post("/webui/models/edit", provider="127.0.0.1", listed="scripted", type="chat")
        await web.post("/webui/models/roles", fallback=["scripted", ""], thinking=["chat"])
        model.queue(fail(402))
        spare.queue(call("send_message", content="我来"))
        assert await bot.ask("在吗") == ["我来"]
    assert "余额不足" in (await web.get("/webui/models")).text
    await web.post("/webui/models/try", name="chat")
    assert "余额不足" not in (await web.get("/webui/models")).text
    await web.post("/webui/models/providers/remove", provider="127.0.0.1")
    assert bot.runtime.config.settings.model_fallbacks == ()
    await web.post("/webui/models/remove", provider="test", old="chat")
    assert not bot.runtime.models.has("think")


async def test_bad_forms_name_the_cause_keep_the_typing_and_change_nothing(web, file, model):
    before = file.read_bytes()
    adding = {"provider": "test", "model": "<b>新</b>", "type": ["chat"]}
    for wrong, cause in (
        ({"temperature": "热"}, "应该是数字"),
        ({"pricing.output": "-1"}, "不能小于"),
        ({"data": "{"}, "不是有效的 JSON"),
        ({"name": "chat"}, "已经有叫"),
        ({"type": [""]}, "至少选一种"),
    ):
        reply = await web.post("/webui/models/edit", adding | wrong)
        assert reply.status == 422 and cause in reply.text
        assert reply.find(name="model", value="<b>新</b>") and not reply.find(tag="b")
    assert file.read_bytes() == before
    file.write_bytes(before + b"\n]")
    reply = await web.post("/webui/models/providers/add", url=model.url, key=NEW_KEY)
    assert "provider.yml 第 2 行" in reply.text and NEW_KEY not in reply.html
    assert file.read_bytes() == before + b"\n]"


async def test_a_saved_key_is_never_sent_to_a_new_address(web):
    async with ScriptedModel() as other:
        moving = {"provider": "test", "url": other.url}
        reply = await web.post("/webui/models/providers/change", moving, more="true")
        assert "重新填密钥" in reply.text
        await web.post("/webui/models/providers/change", moving)
        assert "对话正常" in (await web.post("/webui/models/try", name="chat")).text
        assert {asked.key for asked in other.requests} == {""}


async def test_more_keys_follow_the_old_one(bot, web, model):
    changing = {"provider": "test", "url": model.url, "key": "key-2，key-3", "more": "true"}
    assert "3 个密钥" in (await web.post("/webui/models/providers/change", changing)).text
    assert bot.runtime.models.catalog.models["chat"].keys == (KEY, "key-2", "key-3")
    model.queue(fail(401))
    assert "第 1 个密钥用不了" in (await web.post("/webui/models/try", name="chat")).text


async def test_the_guide_explains_failures_and_falls_back_to_the_text_protocol(web, file, model):
    choosing = {"provider": "test", "model": "small"}
    model.queue(fail(402), fail(400, "The model `small` does not exist"))
    for cause in ("余额不足", "没有这个模型"):
        reply = await web.post("/webui/setup/model", choosing)
        assert (
            reply.status == 422 and cause in reply.text and len(saved(file)["test"]["models"]) == 1
        )
    model.always('<tool_call>{"name": "report", "arguments": {}}</tool_call>', when="<tool_call>")
    assert "文字协议" in (await web.post("/webui/setup/model", choosing)).text
    assert saved(file)["test"]["models"][1]["tool_calls"] == "text"
    reply = await web.post("/webui/setup/provider", url=model.url.replace("/v1", "/wrong"))
    assert "没能取到模型列表" in reply.text
    reply = await web.post("/webui/setup/model", provider="127.0.0.1", model="other")
    assert "找不到这个接口" in reply.text and "/wrong/chat/completions" in reply.text


async def test_the_guide_says_why_a_client_was_refused(bot, web):
    bot.runtime.accounts.disconnect(str(bot.qq.self_id))
    for path, cause in (("/onebot/v11/ws", "token 不对"), ("/ws", "路径不对")):
        with pytest.raises(Exception, match="403"):
            await web.http.ws_connect(bot.url + path, headers={"Authorization": "Bearer wrong"})
        assert cause in (await web.get("/webui/setup/connect")).text


async def test_a_group_can_be_approved_before_anyone_speaks(bot, web):
    await web.post("/webui/setup/names", nicknames="小满，满满", owners="１２３４５")
    settings = bot.runtime.config.settings
    assert (settings.nicknames[1], settings.owners, settings.new_chats) == (
        "满满",
        ("12345",),
        "ask",
    )
    bot.qq.answer("get_group_list", [{"group_id": 5, "group_name": "<i>钓鱼</i>"}])
    assert "<i>钓鱼</i>" in (await web.get("/webui/setup/group")).text
    await web.post("/webui/setup/group", chat=group(5).key, title="钓鱼")
    assert (await bot.ask("在吗", group=5), await bot.ask("在吗", group=6)) == (["收到"], [])


async def test_a_wrong_key_or_a_web_page_is_blamed_on_its_field_and_not_saved(web, file):
    async def answer(request):
        if request.path == "/v1/models":
            return json_response({"error": {"message": f"no such key {NEW_KEY}"}}, status=401)
        return Response(text="<html>首页</html>")

    before = file.read_bytes()
    async with RawTestServer(answer) as server:
        for path, cause in (("/v1", "密钥不对"), ("/console", "返回的是网页")):
            reply = await web.post("/webui/setup/provider", url=server.make_url(path), key=NEW_KEY)
            assert cause in reply.text and NEW_KEY not in reply.html
            assert reply.find(**{"class": "field invalid"})
    assert file.read_bytes() == before


async def test_a_second_provider_on_one_host_leaves_the_first_alone(web, file, model):
    for key in ("first-key", "second-key", "first-key"):
        await web.post("/webui/models/providers/add", url=model.url, key=key)
    keys = {label: provider["api_key"] for label, provider in saved(file).items()}
    assert keys == {"test": KEY, "127.0.0.1": "first-key", "127.0.0.1 2": "second-key"}


async def test_the_guide_changes_the_provider_that_it_is_on(web, file, model):
    step = await web.post("/webui/setup/provider", vendor="other", url=model.url, key=NEW_KEY)
    (link,) = [a["href"] for a in step.find(tag="a") if "setup/provider?" in a["href"]]
    form = (await web.request("GET", link)).form("/webui/setup/provider")
    assert form.fields["url"] == [model.url] and "vendor" not in form.fields
    await web.submit(form, url=model.url.replace("/v1", "/v2"))
    assert [*saved(file)] == ["test", "127.0.0.1"]
    changed = saved(file)["127.0.0.1"]
    assert (changed["url"][-3:], changed["api_key"]) == ("/v2", NEW_KEY)


async def test_what_was_deleted_or_replaced_comes_back_with_its_roles(bot, web, file, model):
    bot.set(model_think="chat", model_fallbacks=["chat"])
    before = saved(file)
    await web.post("/webui/models/providers/change", provider="test", url=model.url, key=NEW_KEY)
    await web.post("/webui/models/edit", provider="test", model="later", type="chat")
    await web.post("/webui/models/remove", provider="test", old="chat")
    await web.post("/webui/models/providers/remove", provider="test")
    assert await in_trash(web) == ["test", "chat", "test"]
    assert KEY not in stored_text(bot.data) + (await web.get("/webui/trash")).html

    for name in ("test", "chat", "test"):
        assert "已找回" in (await bring_back(web, name)).text
    provider, settings = saved(file)["test"], bot.runtime.config.settings
    assert [entry["model"] for entry in provider["models"]] == ["later", "chat"]
    assert provider | {"models": []} == before["test"] | {"models": []}
    assert (settings.model_think, settings.model_fallbacks) == ("chat", ("chat",))
    assert await bot.ask("在吗") == ["收到"] and model.requests[-1].key == KEY
    await bring_back(web, "test")
    assert saved(file)["test"]["api_key"] == NEW_KEY


async def test_a_stale_page_changes_only_its_own_role_and_price(bot, web, file):
    roles = (await web.get("/webui/models")).form("/webui/models/roles")
    editor = await web.get("/webui/models/edit", provider="test", old="chat")
    form = editor.form("/webui/models/edit")
    bot.set(model_judge="chat", model_thinking=["judge"])
    await web.submit(form, {"pricing.input": "0.12345678", "temperature": "0.5"})
    await web.submit(form, {"pricing.output": "2"})
    await web.submit(roles, model_chat="chat", thinking=["", "think"])
    (entry,) = saved(file)["test"]["models"]
    assert (entry["pricing"], entry["temperature"]) == ({"input": 0.12345678, "output": 2}, 0.5)
    settings = bot.runtime.config.settings
    assert (settings.model_judge, settings.model_chat) == ("chat", "chat")
    assert settings.model_thinking == ("think", "judge")


@pytest.mark.parametrize(
    ("vendor", "form", "ending"),
    [
        ("anthropic", {"vendor": "anthropic"}, ""),
        ("anthropic", {"vendor": "other"}, "/v1/messages"),
        ("openai_responses", {"vendor": "other", "protocol": "openai_responses"}, "/v1"),
        ("ark", {"vendor": "other"}, "/v1"),
    ],
)
async def test_the_guide_lists_tests_and_uses_each_protocol(bot, web, vendor, form, ending):
    """NousResearch/hermes-agent#68551: Ark lists models whose status is Shutdown."""
    async with ScriptedModel(vendor) as other:
        other.names += [f"model-{number}" for number in range(30)]
        url, name = other.url.removesuffix("/v1") + ending, other.names[0]
        reply = await web.post("/webui/setup/provider", form | {"url": url, "key": NEW_KEY})
        assert "一共有 32 个" in reply.text
        other.always(call("report", number=7), when="report")
        reply = await web.post("/webui/setup/model", provider="127.0.0.1", listed=name)
        assert "工具调用正常" in reply.text
        bot.set(new_chats="serve")
        assert await bot.ask("在吗") == ["收到"] and "在吗" in other.requests[-1].text


async def test_the_test_advises_responses_and_the_page_changes_to_it(web, file):
    async with ScriptedModel("openai") as chat, ScriptedModel("openai_responses") as responses:
        write(file, {"gpt": {"url": chat.url, "api_key": KEY, "models": ["old"]}})
        await web.post("/webui/models/edit", provider="gpt", model="gpt-6-astra", type="chat")
        for server in (chat, responses):
            server.always(call("report", number=7), when="report")
        assert (
            "改成 OpenAI Responses"
            in (await web.post("/webui/models/try", name="gpt-6-astra")).text
        )
        change = {"provider": "gpt", "url": responses.url, "key": KEY}
        await web.post("/webui/models/providers/change", change, protocol="openai_responses")
        await web.post("/webui/models/providers/change", change, name="改个名字")
        assert saved(file)["gpt"]["provider_type"] == "openai_responses"
        assert "工具调用正常" in (await web.post("/webui/models/try", name="gpt-6-astra")).text
