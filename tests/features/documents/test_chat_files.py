import pytest

from qunyou.features.documents import chat_files
from tests.features.documents.samples import RULES, saved
from tests.harness import stored_text
from tests.talk import rare

NOTE = "周六在东湖湿地集合"


async def ask(bot, *parts, group=1, user=2):
    await bot.qq.group(group, user, bot.qq.at(), *parts)
    await bot.idle()
    return bot.model.asked("think")[-1]


def renewals(qq):
    return [action for action, _ in qq.calls if action.endswith("_file_url")]


@pytest.mark.parametrize(
    ("client", "name"),
    [("napcat", "handbook.pdf"), ("llonebot", "handbook.docx"), ("lagrange", "a.txt")],
)
async def test_each_clients_files_are_read_when_their_links_are_stale(bot, model, client, name):
    qq = bot.qq = await bot.connect(10002, client=client)
    file = qq.file(name, NOTE.encode("gbk") if name == "a.txt" else saved(name))
    file["data"]["url"] = file["data"]["url"].replace("/files/", "/files/stale")
    sent = await qq.group(1, 3, file)
    assert "东湖湿地" in (await ask(bot, qq.quote(sent), "在哪集合")).text

    await qq.private(2, file)
    await bot.idle()
    assert "东湖湿地" in model.asked("think")[-1].text
    assert renewals(qq) == ["get_group_file_url", "get_private_file_url"]
    assert len(model.requests) == 2


async def test_a_file_is_fetched_once_when_asked_for_and_goes_with_its_line(bot, qq, model):
    assert "read_chat_file" not in (await ask(bot, "你好")).text
    file = qq.file("通知.txt", f"{{{NOTE}}}".encode())
    file["data"]["url"] = "file:///on/the/clients/disk"
    sent = await qq.group(1, 2, file)
    await ask(bot, "早上好")
    assert renewals(qq) == []

    assert f"《通知.txt》全文\n- {{{NOTE}}}" in (await ask(bot, "看看这个")).text
    assert NOTE in (await ask(bot, "那周几去", user=3)).text
    assert len(renewals(qq)) == 1

    await qq.group(2, 2, qq.file("别的.txt", b"other"))
    model.queue(rare("read_chat_file", name="通知.txt"))
    assert "有的是：别的.txt" in (await ask(bot, "读通知", group=2)).results[0]

    await qq.notice("group_recall", group_id=1, user_id=2, operator_id=2, message_id=sent)
    model.queue(rare("read_chat_file", name="通知.txt"))
    assert NOTE not in (await ask(bot, "看看这个")).text
    assert NOTE not in stored_text(bot.data)


async def test_a_long_file_gives_what_answers_and_the_rest_on_request(bot, qq, model):
    bot.set(blocked_words=["电热毯"])
    filler = "".join(f"# 附录{n}\n\n{'无关紧要的话。' * 20}\n\n" for n in range(60))
    sent = await qq.group(1, 2, qq.file("班规.md", filler.encode() + RULES))
    model.queue(rare("read_chat_file", name="班规", start=61))
    last = await ask(bot, qq.quote(sent), "班费每学期多少钱")
    ahead = model.asked("think")[0].text
    assert "最相关的几段" in ahead
    assert "80 元" in ahead
    assert "这是第 61 到 72 段" in last.results[0]
    assert "贺长川" in last.results[0]
    assert "电热毯" not in last.text


async def test_the_model_is_told_why_a_file_cannot_be_read(bot, qq, monkeypatch):
    async def told(file):
        return (await ask(bot, qq.quote(await qq.group(1, 2, file)), "看看")).text

    assert "你读不到：它有密码保护" in await told(qq.file("a.pdf", saved("locked.pdf")))
    gone = qq.file("b.txt", b"gone")
    qq.files.clear()
    assert "已经过期" in await told(gone)

    monkeypatch.setattr(chat_files, "MAX_BYTES", 1 << 20)
    large = qq.file("c.txt", b"a" * (2 << 20))
    del large["data"]["file_size"]
    assert "文件太大，最大 1 MB" in await told(large)
    assert "文件太大" in await told({"type": "file", "data": gone["data"] | {"file_size": "9" * 9}})

    bot.set(function_calling_disable=["read_chat_file"])
    assert "没有开启" in await told(qq.file("d.txt", NOTE.encode()))
