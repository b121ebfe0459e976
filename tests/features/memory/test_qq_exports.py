import json

import pytest

from qunyou.chat.types import UserError
from qunyou.features.memory.importing import Import, own_accounts
from qunyou.features.memory.log_files import LogFile
from qunyou.prompt import transcript
from tests.features.memory.history import GROUP, found, jsonl
from tests.harness import SELF, cli, private, stored_text, until, write

PAGE, RULE, EIGHT = "/webui/memory/import", "=" * 64, 1714521600
HEADER = f"{RULE}\n消息分组:我的群聊\n{RULE}\n消息对象:{{}}\n{RULE}\n\n"
TEXT = f"""消息记录（此消息记录为文本格式，不支持重新导入）

{HEADER.format("爬山群")}2024-05-01 8:00:00 【管理员】阿青(爬山版)(21)
周六去爬山吧
2024-04-01 9:00:00 转来的(99)
[图片]

2024-05-01 8:00:05 系统消息(10000000)


2024-05-01 8:00:06 系统消息(1000000)
老王加入本群

2024-05-01 8:00:10 PM 老王<wang@example.com>
好

2024-05-01 20:00:10 老王<wang@example.com>
好

2024-05-01 20:01:00 (22)
记得带上登山杖

"""
READ = [
    (0, "21", "阿青(爬山版)", "周六去爬山吧\n2024-04-01 9:00:00 转来的(99)\n[图片]"),
    *[(43210, "wang@example.com", "老王", "好")] * 2,
    (43260, "22", "22", "记得带上登山杖"),
]


def message(n, text, uin=21, **fields):
    sender = {"uid": "u_x", "uin": str(uin), "name": "私下的备注", "nickname": "阿青"}
    made = {"id": str(7 * 10**18 + n), "timestamp": (EIGHT + n) * 1000, "sender": sender}
    return made | {"content": {"text": text}} | fields


def export(messages=None, **info):
    info = {"name": "爬山群", "type": "group", "peerUid": "1"} | info
    top = {"metadata": {"name": "QQChatExporter V6"}, "chatInfo": info}
    top |= {"messages": messages} if messages else {"chunked": {}}
    return json.dumps(top, ensure_ascii=False)


async def load(bot, data, chat=None, title="", selves=()):
    path, store = bot.data / "log", bot.runtime.store
    if data:
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    file = LogFile.at(path, own_accounts(store))
    job = Import(bot.runtime.config, store, export=file.is_export, selves=selves)
    await job.run(file.lines(bot.runtime.config.settings.zone, chat, title))
    return job.result


async def stored(bot, chat=GROUP):
    return [(x.time - EIGHT, x.user_id, x.name, x.text) for x in await bot.lines(chat)]


async def test_qq_text_reads_the_same_however_it_was_saved(bot):
    assert (await load(bot, TEXT, GROUP)).problems == []
    for encoding in ("utf-8-sig", "gbk", "utf-16"):
        again = await load(bot, TEXT.replace("\n", "\r\n").encode(encoding), GROUP)
        assert (again.added, again.known, again.bad) == (0, 4, 0)
    assert await stored(bot) == READ
    assert (await found(bot, "登山杖"))[0] == "记得带上登山杖"


async def test_a_file_goes_to_no_chat_by_guess(bot):
    two = TEXT + HEADER.format("老王") + "2024-05-02 8:00:00 老王\n悄悄话\n\n"
    two += "2024-05-02 8:00:09 小月\n我不说出去\n"
    refused = {
        "--chat": (TEXT,),
        "爬山群、老王": (two, GROUP),
        "不是 private:5 的": (export([message(0, "早")]), private(5)),
        "没有写是哪个会话": (export([message(0, "早")], peerUid="u_abc"),),
        "请选 .txt": ("MIME-Version: 1.0\n<style>td{color:red}</style>", GROUP),
    }
    for cause, given in refused.items():
        with pytest.raises(UserError, match=cause):
            await load(bot, *given)
    await load(bot, two, GROUP, "爬山群")
    await load(bot, two, private(5), "老王", selves=["小月"])
    assert await stored(bot) == READ
    assert [(x.user_id, x.bot) for x in await bot.lines(private(5))] == [
        ("5", False),
        ("小月", True),
    ]


async def test_the_exporters_json_of_each_version(bot):
    old = {"messageId": "4", "timestamp": "2024-05-01T00:00:04.000Z", "content": {"text": "旧版"}}
    old |= {"sender": {"uin": "22", "name": "备注"}, "rawMessage": {"sendMemberName": "老周"}}
    messages = [
        message(0, "[回复消息]看[图片:A1.jpg]"),
        message(1, "说错了", recalled=True),
        message(2, "有人入群", system=True),
        message(3, "没有时间", timestamp=None),
        old,
        old | {"messageId": "5", "isRecalled": True},
        message(6, "半个表情HALF"),
    ]
    result = await load(bot, export(messages).replace("HALF", r"\ud83d"))
    assert result.problems == ["log 第 4 条消息：缺少 timestamp"]
    lines = await stored(bot)
    assert lines[:2] == [(0, "21", "阿青", "看[图片]"), (4, "22", "老周", "旧版")]
    assert len(lines) == 3 and "备注" not in stored_text(bot.data)


async def test_damaged_files_bring_what_they_can(bot):
    cut = await load(bot, TEXT.encode()[:-4], GROUP)
    assert (cut.added, cut.problems) == (3, ["第 26 行：混有别的编码，或者被截断了"])
    whole = export([message(n * 600 + 60, f"第{n}句话") for n in range(30)]).encode()
    broken = await load(bot, whole.replace("第10句话".encode(), b'"]'))
    assert broken.added >= 9 and "条消息之后：JSON 不完整" in broken.problems[0]
    cut = await load(bot, whole[: whole.index("第20句".encode()) + 1])
    assert (cut.added + cut.known, cut.bad) == (20, 1)
    assert (await load(bot, whole)).added == 10


async def test_a_folder_of_chunks_with_one_missing(bot):
    write(bot.data / "log/manifest.json", export())
    write(bot.data / "log/chunks/c000001.jsonl", jsonl([message(0, "一")]) + '{"id": "1')
    write(bot.data / "log/chunks/c000003.jsonl", jsonl([message(1, "三")]))
    missing, cut = (await load(bot, None)).problems
    assert "少了 c000002.jsonl" in missing and cut.startswith("c000001.jsonl 第 2 条")
    assert [line.text for line in await bot.lines(GROUP)] == ["一", "三"]


async def test_one_talk_from_two_sources_is_stored_once_and_stays_forgotten(bot, qq):
    await load(bot, TEXT, GROUP)
    same = [message(43210, "好", 23), message(43260, "记得带上登山杖", 22), message(9, "新的", 24)]
    assert (await load(bot, export(same))).added == 1
    await qq.group(1, 22, "/agent.forget")
    await qq.group(1, 25, "/agent.optout")
    await bot.idle()
    again = await load(bot, export([*same, message(5, "我的住址", 25)]))
    assert (again.added, again.withheld) == (0, 2)
    assert "登山杖" not in (kept := stored_text(bot.data)) and "我的住址" not in kept


async def test_the_bots_lines_are_its_own(bot, model):
    await bot.ask("早", group=2)
    await load(bot, export([message(0, "你喜欢什么"), message(1, "我喜欢桂花糕", SELF)]))
    await bot.ask("再说一遍")
    assert f" {transcript.SELF}: 我喜欢桂花糕" in model.requests[-1].text
    assert str(SELF) not in (await bot.services.memory.people(GROUP)).names


async def test_lines_become_its_own_when_their_account_turns_out_to_be_the_bots(bot):
    memory, talk = bot.services.memory, export([message(n, "早", 21 + n) for n in range(3)])
    await load(bot, talk)
    await load(bot, talk, selves=["22"])
    await bot.connect(23)
    await until(lambda: all(x.bot for x in bot.runtime.store.lines.recent(GROUP, 2)))
    assert (await memory.census(GROUP)).lines == {"21": 1, "": 2}
    assert list((await memory.people(GROUP)).names) == ["21"]


async def test_the_page_asks_for_the_chat_and_keeps_the_file_through_a_mistake(bot, web):
    form = (await web.post(PAGE, file=("群.txt", TEXT.encode()))).form(f"{PAGE}/place")
    assert "不是号码" in (await web.submit(form, number="爬山群")).text
    assert not bot.runtime.store.chats.all()
    await web.submit(form, number="１")
    await until(lambda: not bot.services.memory.upload.running)
    assert "已经不在了" in (await web.submit(form, number="2")).text
    assert await stored(bot) == READ


async def test_old_lines_are_digested_only_after_the_estimate_was_accepted(bot, web, model):
    memory, talk = bot.services.memory, [message(n, f"今天的第{n}句闲话") for n in range(480)]
    await load(bot, export(talk[:100]))
    stale = (await web.get(PAGE)).form(f"{PAGE}/digest")
    await load(bot, export(talk))
    assert "请看过新的估计" in (await web.submit(stale)).text
    await memory.digester.tick()
    assert not model.requests
    (estimate,) = await memory.undigested.estimates()
    await web.submit((await web.get(PAGE)).form(f"{PAGE}/digest"))
    while (await memory.census(GROUP)).waiting:
        await memory.digester.digest(GROUP)
    assert estimate.calls == len(model.asked("memory"))
    assert not await memory.undigested.estimates()


async def test_the_command_imports_and_shows_the_cost(bot, tmp_path):
    write(path := tmp_path / "群.txt", TEXT)
    options = ("--chat", "group:1", "--bot", "22", "--digest")
    status, out, err = await cli(bot.data, "memory", "import", path, *options)
    assert (status, "导入了 4 条" in out, "整理 4 条旧消息需要约 1 次调用" in err) == (
        0,
        True,
        True,
    )
    assert [line.bot for line in await bot.lines(GROUP)] == [False, False, False, True]
    assert (await bot.services.memory.census(GROUP)).waiting == 4
