import asyncio
import io
import wave

import numpy
import pytest

from qunyou.chat.types import UserError
from qunyou.features.memory.query import Query
from qunyou.features.voice import audio
from qunyou.testing import _sound, fail
from tests.harness import Held, group, private, stored_text, until

EARS = [{"model": "ears", "type": "transcribe", "pricing": {"call": 0.01}}]


async def speak(bot, *parts, qq=None):
    """In private; return what the planner read."""
    qq = qq or bot.qq
    await qq.private(20001, *parts)
    await bot.heard(qq)
    await bot.idle()
    return bot.model.asked("think")[-1].text


async def found(bot, chat, words):
    recalled = await bot.services.memory.recall(chat, Query(words))
    return [hit.item.text for hit in recalled.hits if words in hit.item.text]


def pitch_and_seconds(file):
    with wave.open(io.BytesIO(file)) as sound:
        samples = numpy.frombuffer(sound.readframes(sound.getnframes()), "<i2")
        seconds = len(samples) / sound.getframerate()
    return round(numpy.abs(numpy.fft.rfft(samples)).argmax() / seconds), seconds


@pytest.mark.parametrize(
    ("client", "by_qq", "converts"),
    [("napcat", True, True), ("llonebot", True, False), ("lagrange", False, False)],
)
async def test_each_clients_way_to_the_words(start_bot, model, client, by_qq, converts):
    bot = await start_bot(models=EARS)
    qq = await bot.connect(10002, client=client)
    model.always("模型听到的", role="transcribe")

    read = await speak(bot, qq.voice("周六去爬山"), qq=qq)
    assert ("[语音]周六去爬山" if by_qq else "[语音]模型听到的") in read
    assert len(model.asked("transcribe")) == (not by_qq)

    unclear = qq.voice(data=_sound.silk(_sound.tone(1, 660)))
    if converts:
        unclear["data"]["url"] = "/app/qq/a.amr"
    assert "[语音]模型听到的" in await speak(bot, unclear, qq=qq)
    assert pitch_and_seconds(model.asked("transcribe")[-1].body["file"]) == (660, 1)
    assert not model.refused and not bot.qq.calls[2:]
    spent = (await bot.runtime.models.ledger.totals("purpose"))["语音识别"]
    assert spent.yuan == pytest.approx(0.01 * (2 - by_qq))


async def test_the_words_are_the_line_until_it_is_recalled(bot, qq, data):
    sent = await qq.private(20001, qq.voice("我下周去喀纳斯"))
    await bot.idle()
    assert await found(bot, private(20001), "喀纳斯") == ["[语音]我下周去喀纳斯"]
    await bot.restart()
    assert "喀纳斯" in await speak(bot, "记得吗")
    assert not [call for call in bot.qq.calls if call[0] == "fetch_ptt_text"]

    await bot.qq.notice("friend_recall", user_id=20001, message_id=sent)
    await bot.idle()
    await until(lambda: "喀纳斯" not in stored_text(data))
    assert not await found(bot, private(20001), "喀纳斯")


async def test_other_features_read_the_words_in_the_same_run(bot, qq):
    book = '{"entries": {"0": {"uid": 0, "key": ["雾港"], "content": "雾港常年下雨"}}}'
    await bot.upload("book.json", book.encode(), use=True)
    assert "雾港常年下雨" in await speak(bot, qq.voice("雾港天气怎么样"))


async def test_a_group_is_heard_only_where_it_is_quoted(start_bot, model):
    bot = await start_bot(max_history=2, follow_up_window=0)
    qq, words = bot.qq, "先说开头，" + "中间很长，" * 40 + "八点集合"
    said = await qq.group(1, 20002, qq.voice(words))
    await bot.ask("在吗")
    assert "#1 的语音你没有听到" in model.requests[-1].text
    assert "先说开头" not in stored_text(bot.data)

    for _ in range(5):
        await qq.group(1, 20003, "闲聊")
    await qq.group(1, 20001, qq.quote(said), qq.at(), " 他说啥")
    await bot.idle()
    assert "八点集合" in model.requests[-1].text


async def test_with_the_switch_all_is_heard_and_a_spoken_call_is_answered(start_bot, model):
    bot = await start_bot(nicknames=["小月"], chats={"group:1": {"voice_hear_all": True}})
    qq = bot.qq
    await qq.group(2, 20002, qq.voice("小月，别的群"))
    await qq.group(1, 20002, qq.voice("今晚吃火锅"))
    await qq.group(1, 20002, qq.voice("/agent.off"), role="admin")
    await until(lambda: "/agent.off" in stored_text(bot.data))
    assert await found(bot, group(1), "火锅") == ["[语音]今晚吃火锅"]
    assert not model.requests

    await qq.group(1, 20002, qq.voice("小月，几点了"))
    assert (await qq.next_sent()).group_id == 1
    await bot.idle()
    assert len(qq.sent) == 1 and "别的群" not in stored_text(bot.data)


async def test_what_cannot_be_heard_is_said_to_be_so(bot, qq):
    assert "语音你听不到：QQ 没有把它转成文字" in await speak(bot, qq.voice())
    assert "语音识别模型" in bot.runtime.alerts.active["voice hearing"].text
    await speak(bot, qq.voice("好了"))
    assert "voice hearing" not in bot.runtime.alerts.active

    bot.set(blocked_words=["违禁品"])
    assert "[语音]（内容不宜谈论）" in await speak(bot, qq.voice("卖违禁品"))
    bot.set(voice_hear=False)
    assert "主人关掉了听语音" in await speak(bot, qq.voice("悄悄话"))
    assert not {"卖违禁品", "悄悄话"} & {*stored_text(bot.data).replace("[语音]", " ").split()}


async def test_faults_have_their_causes(start_bot, model):
    bot = await start_bot(models=EARS, voice_hear_daily=2)
    qq = await bot.connect(10002, client="lagrange")
    gone = qq.voice("过期")
    qq.files.clear()
    assert "语音已经过期" in await speak(bot, gone, qq=qq)

    model.queue(fail(400, "only for the owner"), "", "听到了", role="transcribe")
    read = await speak(bot, qq.voice(), qq=qq)
    assert "语音识别暂时用不了" in read and "only for the owner" not in read
    assert "only for the owner" in bot.runtime.alerts.active["model ears"].text
    assert "没有听得清的话" in await speak(bot, qq.voice(), qq=qq)
    assert "[语音]听到了" in await speak(bot, qq.voice(), qq=qq)
    assert "（2 次）用完了" in await speak(bot, qq.voice(), qq=qq)


async def test_a_voice_recalled_while_it_is_heard_leaves_nothing(start_bot, model, data):
    bot = await start_bot(models=EARS)
    model.queue(held := Held("银行卡密码"), role="transcribe")
    sent = await bot.qq.private(20001, bot.qq.voice())
    await held.asked.wait()
    await bot.qq.notice("friend_recall", user_id=20001, message_id=sent)
    await bot.idle()
    held.release()
    await until(lambda: bot.runtime.models.ledger.today().calls)
    await asyncio.sleep(0)
    await bot.idle()
    assert "银行卡密码" not in stored_text(data) and not bot.qq.sent


async def test_silk_with_or_without_tencents_byte():
    silk = _sound.silk(_sound.tone(0.5))
    name, plain = await audio.for_model(silk[1:] + b"\xff\xff")
    assert (name, pitch_and_seconds(plain)) == ("voice.wav", (440, 0.5))


@pytest.mark.parametrize(
    ("sound", "cause"),
    [
        (b"<html>", "不是 SILK"),
        (b"\x02#!SILK_V3\x40\x00abc", "已损坏"),
        (b"\x02#!SILK_V3" + _sound.silk(_sound.tone(1))[10:] * 301, "最长 5 分钟"),
        (b"ID3" + bytes(audio.MAX_BYTES), "最大 10 MB"),
    ],
    ids=["foreign", "cut", "long", "large"],
)
async def test_bad_sound(sound, cause):
    with pytest.raises(UserError, match=cause):
        await audio.for_model(sound)
