"""Prompt, `call`, direct calls and pages agree under any combination of switches."""

import random
import re

from qunyou.testing import call
from tests.talk import rare, results
from tests.tools.support import put

PLUGIN = """
from qunyou import FunctionPlugin

plugin = FunctionPlugin("garden")
plugin.skill("养花", "三天浇一次")

@plugin.function(effect="read")
async def water(): return "做了"

@plugin.function(effect="read", rare=True)
async def prune(): return "做了"

@plugin.function(effect="read", rare=True, needs=lambda s: None if s.search.enable else "没网")
async def order_seeds(): return "做了"
"""
TRIED = ("water", "prune", "order_seeds", "list_skills")
FUNCTIONS = (*TRIED, "call", "get_skill_content", "send_message")
BODIES = {"养花": "三天浇一次", "接龙": "同音可以接"}


def combinations(count):
    chance = random.Random(0)

    def some(names, share):
        return [name for name in names if chance.random() < share]

    for _ in range(count):
        yield {
            "function_plugin_disable": some(["garden", "absent"], 0.2),
            "function_calling_disable": some(FUNCTIONS, 0.3),
            "skills_disable": some(BODIES, 0.3),
            "skills_embed": some(BODIES, 0.5),
            "search.enable": chance.random() < 0.5,
        }


def expected(switches):
    """The specification, restated without the product's code."""
    garden = "garden" not in switches["function_plugin_disable"]
    works = {name: name not in switches["function_calling_disable"] for name in FUNCTIONS}
    works["send_message"] = True
    works["water"] &= garden
    works["prune"] &= garden and works["call"]
    works["order_seeds"] &= garden and works["call"] and switches["search.enable"]
    works["call"] &= works["prune"] or works["order_seeds"]
    active = {name for name in BODIES if name not in switches["skills_disable"]}
    active -= set() if garden else {"养花"}
    return works, active, active & set(switches["skills_embed"]) - {"养花"}


async def check(bot, web, switches, others):
    works, active, embedded = expected(switches)
    off = switches["function_calling_disable"]
    bot.set(**switches | {"function_calling_disable": [*off, *others]})
    direct = sum(map(call, TRIED[1:]), call(TRIED[0]))
    wrapped = sum(map(rare, TRIED[1:]), rare(TRIED[0]))
    reading = call("get_skill_content", name="养花") + call("get_skill_content", name="接龙")
    answers = await results(bot, direct + wrapped, reading)
    asked = bot.model.asked("think")[-3]

    for name in FUNCTIONS:
        assert (name in asked.tools or f"\n{name}()" in asked.text) == works[name], name
    for name, plainly, through_call in zip(TRIED, answers[:4], answers[4:8], strict=True):
        assert ("当前不可用" not in plainly) == works[name], name
        assert ("当前不可用" not in through_call) == (works[name] and works["call"]), name
    for (name, body), content in zip(BODIES.items(), answers[8:], strict=True):
        readable = name in active - embedded
        assert (body in asked.text) == (name in embedded), name
        assert (f"{name}: [" in answers[3]) == (readable and works["list_skills"]), name
        assert (content == body) == (readable and works["get_skill_content"]), name

    tabs = [await web.get(f"/webui/agent/{tab}") for tab in ("plugins", "functions", "skills")]
    tags = [tag for tab in tabs for tag in tab.find()]
    found = [tag for tag in tags if tag.get("role") == "switch"]
    states = [(f"function-{name}", works[name]) for name in FUNCTIONS]
    for row_id, effective in [*states, *((f"skill-{name}", name in active) for name in BODIES)]:
        [row] = [tag for tag in tags if tag.get("id") == row_id]
        assert ("off" not in row.get("class", "").split()) == effective, row_id
    for name in FUNCTIONS:
        [switch] = [one for one in found if re.search(rf"\b{name}\b", one["aria-label"], re.ASCII)]
        assert (switch["aria-checked"] == "true") == (name not in off or name == "send_message")


async def test_prompt_calls_and_pages_agree(bot, web, data):
    put(data / "plugins/agent/plugins/garden.py", PLUGIN)
    put(data / "plugins/agent/skills/接龙.md", "---\ndescription: 规则\n---\n同音可以接")
    await bot.runtime.reload()
    known = bot.runtime.tools.catalog.functions.values()
    others = [function.name for function in known if function.rare and function.name not in TRIED]
    for switches in combinations(30):
        await check(bot, web, switches, others)
