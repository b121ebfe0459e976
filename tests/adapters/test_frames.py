"""Frames that are not JSON, or are too large: the link stays, and the owner learns of them."""

import contextlib
import hmac
import json

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from qunyou.adapters import frames
from qunyou.testing import FakeQQ
from tests.e2e.test_process import HOST
from tests.harness import OWNER, SELF, VARIABLES, Process, configure, stored_text, until, write

ODD = (
    "不是 JSON",
    "",
    "null",
    "[" * 100_000,
    '{"echo": "²"}',
    '{"post_type": [], "self_id": 10000}',
)


def event(qq, text):
    said = [qq.at(), {"type": "text", "data": {"text": text}}]
    return json.dumps(qq._message(2, 20002, said, {}), ensure_ascii=False)


async def test_odd_frames_are_skipped_and_shown_in_the_console(bot, qq, web):
    for frame in ODD:
        await qq.push(frame)
    await qq._socket.send_bytes(b"\xff\x00\x89PNG")
    await qq._socket.send_bytes(event(qq, "二进制帧里的 JSON").encode())
    assert await bot.ask("还在吗") == ["收到"]
    assert sorted(sent.group_id for sent in qq.sent) == [1, 2]
    assert "不是 JSON" in (await web.get("/webui/")).text


@pytest.mark.parametrize("text", ["长" * 1_400_000, "a," * 200_000], ids=["bytes", "values"])
async def test_a_large_event_is_refused_and_the_owner_is_told(text, bot, qq):
    await qq.push(event(qq, text))
    told = await qq.next_sent()
    assert (told.user_id, "太大" in told.text) == (OWNER, True)
    assert await bot.ask("还在吗") == ["收到"]


async def test_a_large_answer_to_our_own_call_is_taken(bot, qq):
    qq.answer("get_file", {"base64": "A" * (15 << 20)})
    transport = bot.runtime.accounts.connected[str(SELF)].transport
    assert len((await transport.call("get_file"))["base64"]) == 15 << 20


@pytest.mark.parametrize("way", ["reverse", "forward"])
async def test_no_size_and_no_byte_closes_the_link_and_a_stop_loses_no_frame(way, data, model):
    configure(data, model)
    async with contextlib.AsyncExitStack() as stack:
        qq = await stack.enter_async_context(FakeQQ())
        urls = {"ONEBOT_WS_URLS": qq.url} if way == "forward" else {}
        bot = await stack.enter_async_context(Process(data, variables=VARIABLES | urls))
        qq = qq if urls else await stack.enter_async_context(bot.qq())
        await qq.connect()
        await qq.push("x" * (40 << 20))
        await qq._socket.send_frame(b"\xff\xfe", aiohttp.WSMsgType.TEXT)
        await qq.group(1, 20001, qq.at(), " 在吗")
        await until(lambda: len(qq.sent) == 2)
        said = {sent.user_id: sent.text for sent in qq.sent}
        assert (said[None], "40.0 MB" in said[OWNER]) == ("收到", True)
        assert "已断开" not in bot.output

        for number in range(2000):
            await qq.group(1, 20002, f"停止前的第{number}句")
        bot.process.terminate()
        await bot.process.wait()
    assert stored_text(data).count("停止前的") == 2000


async def test_events_by_http_are_bounded_too(data, model):
    configure(data, model)
    write(data.parent / "bot.py", HOST)
    write(data.parent / "theirs.py", "")
    variables = VARIABLES | {"ONEBOT_SECRET": "s", "PYTHONUTF8": "1"}
    host = Process(data, variables=variables, command=["bot.py", "{port}"])
    async with host, host.qq() as qq, aiohttp.ClientSession(host.url) as http:

        async def post(text):
            signed = "sha1=" + hmac.new(b"s", text.encode(), "sha1").hexdigest()
            headers = {"X-Self-ID": str(SELF), "X-Signature": signed}
            async with http.post("/onebot/v11/", data=text, headers=headers) as response:
                return response.status

        await qq.push("不是 JSON")
        assert [await post(text) for text in ("不是 JSON", "[]", event(qq, "在吗"))] == [
            400,
            400,
            204,
        ]
        assert (await qq.next_sent()).group_id == 2
        assert await post(event(qq, "x" * (4 << 20))) == 413
        assert "太大" in (await qq.next_sent()).text


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.integers(0, 400), min_size=1, max_size=3)), st.integers(1, 700))
def test_only_oversized_messages_leave_the_stream_however_it_is_cut(messages, cut):
    ping = Frame(Opcode.PING, b"?").serialize(mask=False)
    stream = expected = b"HTTP/1.1 101\r\n\r\n"
    for sizes in messages:
        parts = [
            Frame(Opcode.CONT if n else Opcode.BINARY, b"x" * size, n == len(sizes) - 1)
            for n, size in enumerate(sizes)
        ]
        raw = [part.serialize(mask=False) for part in parts]
        stream += b"".join(ping + part for part in raw)
        expected += ping * len(raw) + b"".join(raw) * (sum(sizes) <= 300)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "MAX_ANSWER_BYTES", 300)
        sizes = frames.SizeFilter((refused := []).append)
        passed = [sizes.feed(stream[at : at + cut]) for at in range(0, len(stream), cut)]
    assert b"".join(passed) == expected
    assert len(refused) == sum(sum(sizes) > 300 for sizes in messages)
