import aiohttp

from qunyou.testing import ScriptedModel


async def test_answers_go_to_the_requests_they_are_meant_for():
    async with ScriptedModel() as model, aiohttp.ClientSession() as session:

        async def ask(role, text="在吗"):
            body = {"model": "m", "messages": [{"role": "user", "content": text}]}
            headers = {"User-Agent": f"qunyou ({role})"}
            async with session.post(
                f"{model.url}/chat/completions", json=body, headers=headers
            ) as r:
                return (await r.json())["choices"][0]["message"]["content"]

        model.queue("一", lambda asked: asked.text)
        model.queue({"facts": []}, role="memory", when="猫")
        model.always("常")
        assert await ask("judge") == '{"action": "no_reply"}'
        assert [await ask("memory", text) for text in "狗猫猫"] == ["{}", '{"facts": []}', "{}"]
        assert [await ask(role) for role in ("think", "chat", "think")] == ["一", "在吗", "常"]
        assert (await model.wait(2, "memory")).text == "猫"
        model.reset()
        assert await ask("chat") == "收到" and len(model.requests) == 1
