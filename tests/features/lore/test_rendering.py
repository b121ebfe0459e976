import pytest

from qunyou.chat.types import UserError
from qunyou.features.lore.chat_pages import read_table, table_text
from qunyou.features.lore.scripting import ejs, javascript
from tests.features.lore.books import GROUP, add_book, entry, select, situation
from tests.harness import group

SEED = entry(
    [], "{阿青: {好感度: [10, '说明'], 物品: ['伞']}, // 注释\n}", comment="[initvar]", disable=True
)
BAG = "名称,数量,编号\n铁剑,2,007\n伞,10,8\nit's,,9\n"


async def rendered(rig, cases, *texts, extra=(), **options):
    rows = [entry([], source, comment=source, constant=True) for source in cases]
    outcome = await select(rig, await add_book(rig, *rows, *extra), *texts or ["你好"], **options)
    found = {i.label: i.text for i in outcome.insertions}
    found |= {e.label: problem for e, problem in outcome.outcome.problems.items()}
    return {source: found.get(f"书·{' '.join(source.split())}") for source in cases}


async def test_ejs(rig):
    cases = {
        "<% if (getvar('stat_data.阿青.好感度[0]') < 30) { %>冷<% } else { %>热<% } %>": "冷",
        "a\n  <%_ switch (2) { _%>\n<%_ case 1: _%>\n一\n<%_ case 2: _%>\n二<% } %>": "a\n二",
        "<%= '<b>' %><%- await 1; %><%# x %><%% x %%><% print(null, 2) -%>\n。": "<b>1<% x %>2。",
        "<%= getMessageVar('没有', {defaults: 5}) + _.get(variables, 'a.b', 1) %>": "6",
        "<% setvar('n', 1); incvar('n', 2); setvar('n', 0, 'nx') %><%= getvar('n') %>": "3",
        "<%= YAML.stringify(_.pick(getvar('阿青'), '物品')) %>": "物品:\n  - 伞",
        "<%= charName %>/{{user}}/<%= matchChatMessages(/你./) %>/<%= getChatMessage(-1) %>": (
            "群友/小明/true/你好"
        ),
        "前<%- await getwi(null, '藏') %>后": "前群友2后",
        "@@if getvar('没有')\n不出现": None,
    }
    hidden = entry("藏", "{{char}}<%= 1 + 1 %>", disable=True)
    assert await rendered(rig, cases, extra=[SEED, hidden]) == cases


async def test_a_template_can_activate_an_entry(rig):
    books = await add_book(rig, entry("甲", "<% activewi(1) %>"), entry("乙", "来了"))
    assert [i.text for i in (await select(rig, books, "甲")).insertions] == ["来了"]


async def test_a_failing_template_drops_only_its_own_entry(rig):
    cases = {
        "<% while (true) {} %>": "时间太长",
        "<% const a = []; for (;;) a.push(new ArrayBuffer(1e7)) %>": "内存",
        "<% (function f() { f() })() %>": "RangeError",
        "<% await new Promise(() => {}) %>": "没有运行完",
        "<%= 'x'.repeat(3e5) %>": "输出超过",
        "<% if ( %>": "SyntaxError",
        "<% 1": "没有对应的",
        "<%= require('fs') %>": "require is not defined",
        "<%- getwi(8) %>": "互相引用",
        "<%= 1 + 1 %>": "2",
    }
    found = await rendered(rig, cases)
    assert {source: text for source, text in found.items() if cases[source] not in text} == {}


async def test_a_failing_template_writes_nothing(rig):
    rows = [entry("甲", "{{setvar::a::1}}<% boom %>"), entry("甲", "<% setvar('b', '{{user}}') %>")]
    now = situation(rig, await add_book(rig, *rows), "甲", user="o'k")
    await rig.lore.selector.select(now, ask=False, log=False)
    assert now.macros.changed == {"b": "o'k"}


async def test_a_dead_worker_is_replaced(rig):
    assert await rendered(rig, ["<%= 1 %>"]) == {"<%= 1 %>": "1"}
    rig.lore.javascript.process.kill()
    rig.lore.javascript.process.wait()
    assert await rendered(rig, ["<%= 2 %>"]) == {"<%= 2 %>": "2"}


@pytest.mark.parametrize(
    "typed",
    [
        """<%= 7*7 %>{{char}}{[sql "SELECT 1"]}<if seed="x">a</if>$v:x""",
        "'); throw 1; ('\" OR '1'='1",
    ],
)
async def test_chat_text_nicknames_and_cells_stay_text(rig, typed):
    table = read_table("表", "名称,值\n别人,2")
    table.rows.append([typed, typed])
    await rig.lore.tables.put(GROUP, table)
    await rig.store.values(GROUP, "variables").update({"v": typed})
    sources = [
        "{{user}}",
        "{{lastUserMessage}}",
        "{{getvar::v}}",
        "<%= userName %>",
        "<%= '{{user}}' %>",
        "<%= getvar('v') %>",
        "{[db.表.where('名称', '{{user}}').get('值')]}",
        """{[sql "SELECT 值 FROM 表 WHERE 名称 = '<%= userName %>'" as y]}$v:y""",
    ]
    sources = [f"{source}<%= '' %>{{[db.expr('1') as x]}}" for source in sources]
    assert await rendered(rig, sources, typed, user=typed) == dict.fromkeys(sources, typed)


async def test_placeholders(rig):
    await rig.lore.tables.put(GROUP, read_table("背包", BAG))
    cases = {
        "{[db.背包.where('名称','铁剑').get('数量')]}把": "2把",
        "{[db.背包.where('数量', '>', '3').orWhere('编号', '007').list('名称')]}": "铁剑, 伞",
        "{[db.背包.whereIn('名称', ['伞', ']}']).first()]}": "名称: 伞, 数量: 10, 编号: 8",
        "{[db.背包.orderBy('数量', 'desc').limit(1).offset(1).get('名称')]}": "铁剑",
        "{[db.背包.whereNull('数量').get('名称')]}": "it's",
        "{[db.背包.sum('数量')]} {[db.背包.count()]}": "12 3",
        "{[db.背包.whereLike('名称', '无%').exists()]}": "false",
        "{[db.背包.whereBetween('数量', 1, 5).value('数量 * 3')]}": "6",
        "{[db.rand(4, 4)]}{[db.max(1, 2)]}": "42",
        '{[sql "SELECT 名称 FROM 背包 WHERE 数量 > 0"]}': "铁剑\n伞",
        "{[db.背包.max('数量') as 多]}共$v:多个": "共10个",
        '<if cell="背包/伞/数量 > 9">多<else>{[db.无.all()]}</if>': "多",
        '<if seed="雨"><if db="db.背包.count() == 2">二<else>三</if></if>': "三",
        """<if sql="SELECT 1 FROM 背包 WHERE 名称 = '无'">有<else>无</if>""": "无",
        '<if seed="(雨&伞),!晴">湿</if><if seed="雨&!伞">淋</if>': "湿",
        '<random min="7" max="7" /><random id="r" min="3" max="3"/>/$random:r': "7/3",
        '<calc id="c" expr="(cell:背包/伞/数量--5) / 2" />$calc:c': "7.5",
        '<max id="m" values="3, cell:背包/伞/数量" /><min values="$max:m, 11"/>': "10",
        '<calc id="c" expr="6"/><if cond="calc:c != 6, (seed:雨 & !seed:雪)">对</if>': "对",
        """<if cond="db:背包.where('名称','伞').count() > 1 & seed:雨">多<else>少</if>""": "少",
        '<calc expr="1 / 0" />': "模板出错：算不出 1 / 0",
        '<if cond="v:无 > 1">有</if>': "模板出错：条件里的 v:无 还没有定义",
    }
    assert await rendered(rig, cases, "bot:晴转雨，带伞", "好") == cases


async def test_sql_only_reads_this_chats_tables(rig, tmp_path):
    await rig.lore.tables.put(GROUP, read_table("背包", BAG))
    await rig.lore.tables.put(group(2), read_table("秘密", BAG))
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n"
    cases = {
        '{[sql "DELETE FROM 背包"]}': "不能修改",
        f"""{{[sql "ATTACH '{tmp_path.as_posix()}/qunyou.db' AS q"]}}""": "不能修改",
        '{[sql "SELECT * FROM lines"]}': "没有表 lines",
        "{[db.秘密.all()]}": "没有表 秘密",
        "{[db.背包.get('价格')]}": "没有列 价格",
        "{[db.背包.drop()]}": "drop(…) 不认识",
        f'{{[sql "{endless}"]}}': "时间太长",
        '{[sql "SELECT zeroblob(1e9)"]}': "too big",
    }
    found = await rendered(rig, cases)
    assert {source: text for source, text in found.items() if cases[source] not in text} == {}
    assert table_text(rig.lore.tables.read(GROUP, "背包")) == BAG


def test_tables_as_people_paste_them():
    for text in (BAG.replace(",", "\t"), BAG.replace(",", "，"), f"\n{BAG}\n,,\n"):
        assert read_table("背包", text) == read_table("背包", BAG)
    for text, cause in [(f"我的背包\n{BAG}", "第 2 行|标题"), ("a,A", "重复"), ('a\n"b', "引号")]:
        with pytest.raises(UserError, match=cause):
            read_table("背包", text)


async def texts_and_trips(rig, monkeypatch, sources):
    rows = [entry([], source, constant=True, order=n) for n, source in enumerate(sources)]
    books, trips, run = await add_book(rig, *rows), [], rig.lore.javascript.run
    monkeypatch.setattr(rig.lore.javascript, "run", lambda *a: trips.append(a) or run(*a))
    selection = await select(rig, books, "你好")
    return [insertion.text for insertion in selection.insertions], len(trips), selection.outcome


async def test_a_turns_templates_go_to_the_worker_together(rig, monkeypatch):
    sources = [f"<% incvar('n') %>{{{{user}}}}<%= getvar('n') + {n * 100} %>" for n in range(10)]
    texts, trips, _ = await texts_and_trips(rig, monkeypatch, sources)
    assert (texts, trips) == ([f"小明{n * 101 + 1}" for n in range(10)], 1)


async def test_each_template_sees_what_came_before_it_and_nothing_of_a_failure(rig, monkeypatch):
    sources = [
        "<% setvar('n', 1); userName = '别人' %>甲",
        "<% setvar('n', 99); boom %>",
        "<% if ( %>",
        "<%= userName + getvar('n') %>",
        "{{incvar::n}}",
        "<%= getvar('n') %>",
        "<% incvar('n') %>乙",
        "<% incvar('n') %>乙",
        "<%= {{getvar::n}} + getvar('n') %>",
    ]
    texts, _, _ = await texts_and_trips(rig, monkeypatch, sources)
    assert texts == ["甲", "小明1", "2", "2", "乙", "乙", "8"]


@pytest.mark.parametrize("killed_after", [0.2, 20])
async def test_a_turns_templates_share_a_limit(rig, monkeypatch, killed_after):
    monkeypatch.setattr(ejs, "MAX_TURN_SECONDS", 0.1)
    monkeypatch.setattr(javascript, "KILL_SECONDS", killed_after)
    sources = [f"<% while (true) {{ {n} }} %>" for n in range(20)]
    texts, trips, outcome = await texts_and_trips(rig, monkeypatch, [*sources, "没有模板"])
    assert (texts, len(outcome.problems)) == (["没有模板"], 1) and trips <= 2
