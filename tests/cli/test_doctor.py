from qunyou.cli.doctor import examine
from qunyou.testing import call, fail
from tests.harness import KEY, cli, configure, write


async def test_a_dead_key_and_a_bad_plugin_are_named_and_fail_the_command(data, model):
    configure(data, model)
    write(data / "plugins/agent/plugins/broken.py", "def (")
    model.always(fail(401, f"Incorrect API key provided: {KEY}"))
    status, out, err = await cli(data, "doctor")
    assert status == 1 and "密钥不对" in err and KEY not in out + err
    assert len(err.splitlines()) == 1
    assert f"{model.url}/chat/completions" in out and "broken" in out and "没有在运行" in out


async def test_a_healthy_install_has_no_faults_until_its_cap_is_spent(start_bot, model):
    bot = await start_bot(models=[{"model": "vectors", "type": "embedding"}])
    model.always(call("report", number=7), when="report")

    async def findings():
        return [finding async for finding in examine(bot.runtime, bot.runtime.accounts.address[1])]

    healthy = await findings()
    assert {grade for grade, text in healthy if "磁盘" not in text} == {"正常"}
    assert any("64 维" in text for _, text in healthy)
    bot.set(**{"limits.daily_tokens": 1})
    bot.runtime.accounts.disconnect(str(bot.qq.self_id))
    faults = " ".join(text for grade, text in await findings() if grade == "故障")
    assert "用完了" in faults and "QQ 没有连上" in faults
