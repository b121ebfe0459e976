"""From an empty data folder to a first answer, in a real browser against the real process."""

import re

from playwright.async_api import expect

from qunyou.testing import FakeQQ, call
from tests.browser import open_tab
from tests.harness import KEY, OWNER, Bot, Process, cli, stored_text


async def test_the_guide_leads_to_an_answer_whose_cost_is_in_the_ledger(data, model):
    model.always(call("report", number=7), when="report")
    async with Process(data, variables={}) as process:
        password = re.search(r"密码：(\S+?)（", process.output)[1]
        async with open_tab(process.url, password) as tab:

            async def press(name):
                await tab.get_by_role("button", name=name).click()

            await tab.get_by_label("API 密钥").fill(KEY)
            await tab.get_by_label("接口地址").fill("ftp://nowhere")
            await press("连接并获取模型")
            await expect(tab.locator(".invalid")).to_contain_text("接口地址应该像")
            await tab.get_by_label("接口地址").fill(model.url.removesuffix("/v1"))
            await press("连接并获取模型")

            await tab.get_by_label("模型", exact=True).select_option("scripted")
            await tab.get_by_label("输入价格").fill("2")
            await tab.get_by_label("输出价格").fill("8")
            await press("测试并使用")
            await expect(tab.get_by_text("工具调用正常")).to_be_visible()

            await tab.get_by_label("机器人的名字").fill("小满")
            await tab.get_by_label("主人的 QQ 号").fill(str(OWNER))
            await press("下一步")

            address, token = [await tab.inner_text(f"#{id} code") for id in ("address", "token")]
            async with FakeQQ(address, token) as qq:
                await expect(tab.locator("#connection")).to_contain_text("已连接")
                await tab.get_by_role("link", name="下一步").click()
                await qq.group(777, 20001, qq.at(), " 有人吗")
                await press("同意 777")
                await expect(tab.get_by_text("现在去群里 @小满")).to_be_visible()

                before = model.usage.copy()
                model.queue(call("send_message", content="在呢"))
                await qq.group(777, 20001, qq.at(), " 在吗")
                await tab.get_by_role("link", name="看看它是怎么想的").click()
                assert [sent.text for sent in qq.sent if sent.group_id == 777] == ["在呢"]
                used = model.usage - before
                cost = (used["input"] * 2 + used["output"] * 8) / 1e6
                await expect(tab.locator("#main")).to_contain_text("在呢")
                await expect(tab.locator("#main")).to_contain_text(f"¥{cost:.4f}")

                status, report, _ = await cli(data, "doctor", "--port", process.port, variables={})
                assert status == 0 and "QQ 已连接" in report and "工具调用正常" in report

    restarted = await Bot(data, model).start(connect=False)
    (spent,) = (await restarted.runtime.models.ledger.totals("model")).values()
    await restarted.stop()
    assert {name: getattr(spent, name) for name in model.usage} == model.usage
    assert spent.calls == len(model.requests)
    assert {asked.key for asked in model.requests} == {KEY}
    assert KEY not in process.output + report + stored_text(data)
    assert "有人吗" not in stored_text(data)
