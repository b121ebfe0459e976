import base64
import io
import wave

import pytest

from qunyou.testing import ScriptedModel, fail
from qunyou.testing._script import Fault
from tests.browser import Client, open_tab
from tests.harness import OWNER, Bot, configure, group
from tests.talk import prompt, rare

MOUTH = [{"model": "mouth", "type": "speech"}]
XIAOXIN = {"qunyou": {"qq": "lucy-voice-laibixiaoxin", "model": "nova"}}


async def say(bot, text="晚安", **asker):
    """How it arrived: in QQ's voice, as a sound file, as text, or not at all."""
    before = len(bot.qq.sent)
    bot.model.queue(rare("send_voice", text=text))
    await bot.ask("说句话", **asker)
    return [
        sent.text or ("qq" if "character" in sent.data("record")[0] else "file")
        for sent in bot.qq.sent[before:]
        if sent.user_id != OWNER or asker.get("user") == OWNER
    ]


async def test_it_is_not_offered_until_it_can_work(bot, web):
    assert "send_voice" not in (await prompt(bot)).text
    assert "也没有给角色选 QQ 的声音" in (await web.get("/webui/agent/functions")).html

    page = await web.get("/webui/models/voice")
    await web.submit(page.form("/webui/models/voice"), qq="lucy-voice-suxinjiejie")
    assert "send_voice" in (await prompt(bot)).text
    assert "send_voice" not in (await prompt(bot, group=None)).text

    await bot.upload("猫.json", '{"name": "猫", "description": "猫", "first_mes": "喵"}'.encode())
    bot.set(group(1), card="猫")
    assert "send_voice" not in (await prompt(bot)).text


@pytest.mark.parametrize("client", ["napcat", "llonebot", "lagrange"])
async def test_each_client_speaks_both_ways(start_bot, model, client):
    bot = await start_bot(models=MOUTH, voices=XIAOXIN)
    await bot.qq.disconnect()
    bot.qq = await bot.connect(10002, client=client)
    assert await say(bot, "**晚安**") == ["qq"]
    assert bot.qq.sent[-1].data("record")[0]["text"] == "晚安" and not model.asked("speech")
    line = (await bot.lines(group(1)))[-1]
    assert (line.text, bool(line.alias)) == ("[语音]晚安", client != "napcat")

    assert await say(bot, group=None) == ["file"]
    assert model.asked("speech")[0].body["voice"] == "nova"
    assert len(model.asked("think")) == 2


async def test_each_failure_falls_back_and_pauses_nothing(start_bot, model):
    bot = await start_bot(models=MOUTH, voices=XIAOXIN)
    bot.qq.fail("send_group_ai_record", "packetBackend不可用", times=None)
    assert await say(bot) == ["file"]
    assert "packetBackend" in bot.runtime.alerts.active["voice speaking"].text

    model.queue(fail(400), Fault({"base_resp": {"status_code": 1004}}), b"junk", role="speech")
    for _ in range(3):
        assert await say(bot) == ["晚安"]
    bot.qq.fail("send_group_msg", "语音转换失败")
    assert await say(bot) == ["晚安"]
    assert await say(bot, "长" * 301) == ["长" * 301]

    bot.qq.fail("send_group_ai_record", "Timeout", delivered=True)
    assert await say(bot) == ["qq"]


async def test_blocked_words_and_daily_counts(start_bot, model):
    bot = await start_bot(
        models=MOUTH, blocked_words=["违禁"], voice_daily_per_member=1, voice_daily_per_chat=2
    )
    assert await say(bot, "违禁") == [] and not model.asked("speech")
    assert await say(bot) == ["file"]
    await bot.restart()
    assert await say(bot, group=2) == ["晚安"]
    assert await say(bot, user=20002) == ["file"]
    assert await say(bot, user=20003) == ["晚安"]
    assert await say(bot, user=OWNER) == ["file"]
    assert len(model.asked("speech")) == 3


@pytest.mark.parametrize(
    ("vendor", "name"), [("openai", "tts-1"), ("siliconflow", "FunAudioLLM/CosyVoice2-0.5B")]
)
async def test_vendors_work_with_no_voice_chosen_and_any_type(data, vendor, name):
    async with ScriptedModel(vendor) as model:
        configure(data, model, [{"model": name, "type": "tts"}], model_speech=name)
        bot = await Bot(data, model).start()
        try:
            assert await say(bot) == ["file"]
        finally:
            await bot.stop()
    file = base64.b64decode(bot.qq.sent[-1].data("record")[0]["file"].removeprefix("base64://"))
    with wave.open(io.BytesIO(file)) as sound:
        assert sound.getnframes() / sound.getframerate() == 0.2


async def test_the_page_says_why_a_trial_failed(start_bot, model):
    bot = await start_bot(models=[*MOUTH, {"model": "ears", "type": "transcribe"}])
    model.queue(fail(400, "Invalid voice"), role="speech")
    async with Client(bot.url) as web:
        await web.login()
        form = (await web.get("/webui/models/voice")).form("/webui/models/voice/speak")
        assert "Invalid voice" in (await web.submit(form, voice="无此人")).text
        assert (
            "不是 SILK" in (await web.post("/webui/models/voice/hear", file=("a.txt", b"a"))).text
        )
        assert "空文件" in (await web.post("/webui/sandbox/record", file=("a.wav", b""))).text


async def test_the_owner_hears_it_and_is_heard(start_bot, model):
    from playwright.async_api import expect

    bot = await start_bot(models=[*MOUTH, {"model": "ears", "type": "transcribe"}])
    recording = {"name": "a.amr", "mimeType": "audio/amr"}
    recording["buffer"] = bot.qq.files[bot.qq.voice()["data"]["file"]]
    model.always("给我唱一个", role="transcribe")
    plays = "document.querySelector('audio')?.duration === 0.2"
    async with open_tab(bot.url) as tab:
        await tab.goto("/webui/models")
        await tab.get_by_role("link", name="试用语音合成").click()
        await tab.get_by_role("button", name="念出来").click()
        await tab.wait_for_function(f"() => {plays}")
        await tab.locator("[type=file]").set_input_files(recording)
        await expect(tab.locator("#main")).to_contain_text("给我唱一个")

        model.queue(rare("send_voice", text="啦啦啦"))
        await tab.goto("/webui/sandbox?private=1")
        await tab.get_by_role("button", name="录音").click()
        await tab.locator("[type=file]").set_input_files(recording)
        await expect(tab.locator("#said")).to_contain_text("[语音]给我唱一个")
        await tab.wait_for_function(f"() => {plays}")
    assert not bot.qq.sent
