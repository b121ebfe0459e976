from tests.features.memory.history import GROUP, add, digest, fact, found
from tests.harness import stored_text

CHAT = "group:1"


async def test_without_chats(web):
    for path in ("", "/people", "/facts", "/episodes"):
        assert "还没有任何会话" in (await web.get(f"/webui/memory{path}")).text


async def test_trying_a_lookup(friends, web):
    add(friends, "阿青: <b>烤鱼</b>")
    page = await web.get("/webui/memory", chat=CHAT, q="烤鱼")
    assert "江边渔火" in page.text
    assert "<b>烤鱼" not in page.html
    assert "共 4 条" in (await web.get("/webui/memory", q="显卡", mode="aggregate")).text
    assert "看不懂时间" in (await web.get("/webui/memory", q="显卡", start="猴年")).text


async def test_correcting_and_deleting(friends, web):
    (line,) = add(friends, "阿青: 我住杭州")
    await digest(friends, fact("阿青", "住址", "住在杭州", 1))
    (note,) = await friends.services.memory.notes(GROUP, "fact")
    assert "我住杭州" in (await web.get("/webui/memory/facts", chat=CHAT)).text
    await web.post("/webui/memory/correct", chat=CHAT, id=note.id, text="住在余杭")
    assert await found(friends, "住址") == ["住在余杭", "我住杭州"]
    assert "主人更正" in (await web.get("/webui/memory", q="住址")).text
    await web.post("/webui/memory/delete", chat=CHAT, id=note.id)
    assert "住在余杭" not in await found(friends, "住址")
    await web.post("/webui/memory/forget-line", id=line.id)
    assert "杭州" not in stored_text(friends.data)

    assert "也叫 满满" in (await web.get("/webui/memory/people", chat=CHAT)).text
    await web.post("/webui/memory/forget-person", chat=CHAT, user="23")
    assert "年糕" not in stored_text(friends.data)
    assert await found(friends, "显卡")
    await web.post("/webui/memory/forget-chat", chat=CHAT)
    assert await friends.lines(GROUP) == []


async def test_editing_the_glossary(bot, web):
    glossary = bot.services.memory.glossary
    add(bot, "阿青: 上山")
    await digest(bot, {"jargon": [{"word": "上山", "meaning": "去图书馆"}]})
    assert "等你确认" in (await web.get("/webui/jargon")).text
    assert "去图书馆" in (await web.get("/webui/jargon", chat=CHAT, status="pending")).text
    await web.post("/webui/jargon/approve", chat=CHAT, word="上山")
    await web.post("/webui/jargon/save", chat=CHAT, word="下山", meaning="=回宿舍")
    sheet = ("词表.csv", "词,意思\r\n过河,去食堂\r\n空的,\r\n".encode("gbk"))
    assert "第 3 行缺少意思" in (await web.post("/webui/jargon/import", chat=CHAT, file=sheet)).text
    exported = (await web.get("/webui/jargon/export", chat=CHAT)).body.decode("utf-8-sig")
    assert set(exported.split()) == {"词,意思", "上山,去图书馆", "下山,'=回宿舍", "过河,去食堂"}

    await web.post("/webui/jargon/reject", word="yyds")
    assert glossary.define(GROUP, "yyds") is None
    await web.post("/webui/jargon/unreject", word="yyds")
    assert "永远的神" in (await web.get("/webui/jargon", q="YYDS")).text
