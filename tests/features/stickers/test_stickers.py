import pytest

from qunyou.features import stickers as feature
from qunyou.features.stickers import stickers
from qunyou.testing import call
from tests.harness import configure, group
from tests.pictures import picture
from tests.trash import bring_back, in_trash

RED, BLUE = picture("red", kind="GIF"), picture("blue")


@pytest.fixture
async def bot(start_bot, model, monkeypatch):
    monkeypatch.setattr(feature, "COLLECT_SECONDS", 0.01)
    model.always("开心、好耶，猫", role="image")
    return await start_bot(models=[{"model": "vision", "type": "image"}])


@pytest.fixture
def rows(bot):
    return bot.services.stickers.rows


async def send_face(bot, name, group=1):
    """What reached the group, and the function's result if it failed."""
    bot.model.reset()
    bot.model.queue(call("send_face", name=name), call("stop_thinking"))
    before = len(bot.qq.sent)
    await bot.ask("来个表情", group)
    return bot.qq.sent[before:], "".join(bot.model.asked("think")[-1].results)


async def repeat(qq, data, times=3, group=1):
    return [await qq.group(group, 2, qq.image(data, sticker=True)) for _ in range(times)]


async def collected(qq, rows, data):
    """Send a sticker until it is queued; return its id and the messages' ids."""
    before = {sticker.id for sticker in await rows.all("pending")}
    messages = await repeat(qq, data)
    while not (new := {sticker.id for sticker in await rows.all("pending")} - before):
        pass
    return new.pop(), messages


@pytest.mark.parametrize(("name", "number"), [("笑哭", "182"), ("[DOGE]", "179"), ("惊讶", "0")])
async def test_a_face_is_sent_by_name_in_one_model_call(bot, model, name, number):
    (sent,), _ = await send_face(bot, name)
    assert sent.segments == [{"type": "face", "data": {"id": number}}]
    assert len(model.asked("think")) == 1


async def test_an_unknown_name_gets_the_list_back(bot):
    sent, result = await send_face(bot, "https://example.org/a.png")
    assert not any(message.data("face") or message.images for message in sent)
    assert "捂脸" in result


async def test_an_upload_is_tagged_and_serves_every_chat(bot, web, model):
    files = [("a.gif", RED), ("again.gif", RED), ("b.png", b"<svg/>")]
    reply = await web.post("/webui/stickers/upload", file=files)
    assert "b.png：文件已损坏" in reply.text
    assert (reply.text.count(".gif：已添加"), reply.text.count(".gif：已经有这张了")) == (1, 1)
    (image,) = reply.find(tag="img", alt="开心 好耶 猫")
    served = await web.get(image["src"])
    assert (served.body, served.headers["content-type"]) == (RED, "image/gif")

    for name, where in (("开心", 1), ("好耶！", 2)):
        (sent,), _ = await send_face(bot, name, where)
        assert sent.images == [RED]
    assert "可以发的表情包：开心" in model.asked("think")[0].messages[0]["content"]
    assert (await bot.lines(group(2)))[-1].text == "[表情包：开心]"


async def test_a_recurring_sticker_awaits_approval_and_stays_in_its_group(
    bot, qq, web, rows, model
):
    await repeat(qq, BLUE, times=2)
    await repeat(qq, BLUE, times=2, group=2)
    number, _ = await collected(qq, rows, RED)
    assert (rows.count("pending"), model.requests, rows.usable(group(1))) == (1, [], [])
    assert (await web.get("/webui/stickers/pending")).find(id=f"sticker-{number}")

    await web.post(f"/webui/stickers/{number}/approve", tags="")
    assert (await send_face(bot, "好耶"))[0][0].images == [RED]
    elsewhere, result = await send_face(bot, "好耶", group=2)
    assert not any(sent.images for sent in elsewhere)
    assert "没有叫“好耶”的表情" in result


async def test_a_rejected_sticker_is_not_collected_again(qq, web, rows):
    number, _ = await collected(qq, rows, RED)
    await web.post(f"/webui/stickers/{number}/remove")
    await repeat(qq, RED)
    await collected(qq, rows, BLUE)
    assert (rows.count("pending"), await rows.used_bytes()) == (1, len(BLUE))
    assert "已经不在了" in (await web.post(f"/webui/stickers/{number}/approve", tags="x")).text


async def test_a_sticker_goes_with_the_last_line_that_holds_it(bot, qq, rows):
    number, _ = await collected(qq, rows, RED)
    first, *rest = [line.id for line in await bot.lines(group(1))]
    await bot.runtime.store.lines.forget(rest, "recall")
    assert await rows.data(number) == RED
    await bot.runtime.store.lines.forget([first], "recall")
    assert rows.get(number) is None


async def test_a_chat_can_stop_collecting(bot, qq, rows):
    bot.set(group(2), sticker_repeats=0)
    await repeat(qq, BLUE, group=2)
    await collected(qq, rows, RED)
    assert [sticker.chat for sticker in await rows.all("pending")] == ["group:1"]


async def test_the_queue_and_the_storage_are_bounded(bot, qq, web, rows, monkeypatch):
    monkeypatch.setattr(stickers, "MAX_PENDING", 2)
    numbers = [(await collected(qq, rows, picture(c)))[0] for c in ("red", "green", "blue")]
    assert [sticker.id for sticker in await rows.all("pending")] == numbers[:0:-1]

    bot.set(sticker_storage_mb=1)
    await web.post("/webui/stickers/upload", file=("a.png", BLUE.ljust(2**20, b"\0")))
    assert (rows.count("pending"), rows.count("approved")) == (0, 1)
    assert "已满" in (await web.post("/webui/stickers/upload", file=("b.gif", RED))).text
    huge = ("c.png", BLUE.ljust(5 * 2**20 + 1, b"\0"))
    assert "最大 5 MB" in (await web.post("/webui/stickers/upload", file=huge)).text


async def test_without_an_image_model_the_owner_gives_the_tags(bot, qq, web, rows):
    configure(bot.data, bot.model)
    await bot.runtime.reload()
    await web.post("/webui/stickers/upload", file=("摸鱼_下班.PNG", BLUE))
    number, _ = await collected(qq, rows, RED)
    assert "请自己填写标签" in (await web.post(f"/webui/stickers/{number}/approve", tags="")).text
    await web.post(f"/webui/stickers/{number}/approve", tags="<b>无语</b>，汗")
    assert [sticker.tags for sticker in rows.usable(group(1))] == ["b 无语 汗", "摸鱼 下班"]


async def test_a_removed_sticker_comes_back_unless_its_line_was_recalled(bot, qq, web, rows):
    await web.post("/webui/stickers/upload", file=("a.png", BLUE))
    (mine,), (theirs, _) = await rows.all("approved"), await collected(qq, rows, RED)
    for number, name in ((mine.id, mine.tags), (theirs, "没有标签的表情包")):
        await web.post(f"/webui/stickers/{number}/remove")
        await bring_back(web, name)
    assert (await send_face(bot, "开心"))[0][0].images == [BLUE]
    assert (rows.get(theirs).state, await rows.data(theirs)) == ("pending", RED)
    await web.post(f"/webui/stickers/{theirs}/remove")
    (shown,) = (await web.get("/webui/trash")).find(tag="img", width="48")
    assert (await web.get(shown["src"])).body == RED
    await bot.runtime.store.lines.forget([(await bot.lines(group(1)))[0].id], "recall")
    assert await in_trash(web) == []
