import aiohttp
import pytest

from qunyou.testing import FakeQQ


@pytest.fixture
async def pair():
    """The fake as a forward-WebSocket server, and a bare socket in the bot's place."""
    async with FakeQQ(token="t") as qq, aiohttp.ClientSession() as http:
        socket = await http.ws_connect(qq.url, headers={"Authorization": "Bearer t"})
        await qq.connect()
        assert (await socket.receive_json())["meta_event_type"] == "lifecycle"
        yield qq, socket, http


async def call(socket, action, **params):
    await socket.send_json({"action": action, "params": params, "echo": "7"})
    return await socket.receive_json()


async def test_its_events_are_valid_for_nonebot(pair):
    from nonebot.adapters.onebot.v11 import Adapter, GroupMessageEvent, PrivateMessageEvent

    qq, socket, _ = pair
    await qq.group(1, 2, qq.at(), " [好]", name="阿明", role="admin")
    event = Adapter.json_to_event(await socket.receive_json())
    assert isinstance(event, GroupMessageEvent)
    assert (event.sender.nickname, event.sender.role) == ("阿明", "admin")
    assert event.raw_message == "[CQ:at,qq=10000] &#91;好&#93;"
    await qq.private(2, "在吗")
    assert isinstance(Adapter.json_to_event(await socket.receive_json()), PrivateMessageEvent)


async def test_sends_are_recorded_echoed_and_can_be_fetched(pair):
    qq, socket, _ = pair
    qq.echo = "message_sent"
    echo = await call(socket, "send_group_msg", group_id=1, message="好")
    answer, sent = await socket.receive_json(), await qq.next_sent()
    assert (echo["post_type"], echo["message_id"]) == ("message_sent", sent.id)
    assert (answer["data"], answer["echo"]) == ({"message_id": sent.id}, "7")
    assert (sent.group_id, sent.user_id, sent.text) == (1, None, "好")
    assert (await call(socket, "get_msg", message_id=sent.id))["data"]["user_id"] == qq.self_id
    assert (await call(socket, "get_msg", message_id=1))["retcode"] == 1200
    assert (await call(socket, "no_such_action"))["retcode"] == 1404


@pytest.mark.parametrize("delivered", [False, True])
async def test_a_send_fails_once_with_or_without_arriving(pair, delivered):
    qq, socket, _ = pair
    qq.fail("send", "Timeout: NTEvent", delivered=delivered)
    answers = [await call(socket, "send_private_msg", user_id=2, message=text) for text in "一二"]
    assert [answer["retcode"] for answer in answers] == [1200, 0]
    assert [sent.text for sent in qq.sent] == (["一", "二"] if delivered else ["二"])
    assert (await qq.next_call("send_private_msg"))["message"] == "一"


async def test_pictures_are_served_until_they_expire(pair):
    qq, _, http = pair
    image = qq.image(b"picture")["data"]
    assert await (await http.get(image["url"])).read() == b"picture"
    qq.files.clear()
    assert (await (await http.get(image["url"])).json())["retcode"] == -5503007


async def test_a_wrong_token_is_told_so_and_dropped(pair):
    qq, _, http = pair
    socket = await http.ws_connect(qq.url)
    assert (await socket.receive_json())["retcode"] == 1403
    assert (await socket.receive()).type == aiohttp.WSMsgType.CLOSE


def part(kind, **data):
    return {"type": kind, "data": data}


@pytest.mark.parametrize(
    ("client", "failed", "unknown"),
    [("napcat", 1200, 1404), ("llonebot", 1200, 1404), ("lagrange", 200, 404)],
)
async def test_each_client_refuses_in_its_own_way(client, failed, unknown):
    async with FakeQQ(client=client) as qq, aiohttp.ClientSession() as http:
        socket = await http.ws_connect(qq.url)
        await socket.receive_json()

        async def send(*message):
            return await call(socket, "send_group_msg", group_id=1, message=message)

        for bad in (part("no_such_type"), part("image", file="/tmp/a.png")):
            answer = await send(bad)
            assert (answer["retcode"], "message" in answer) == (failed, client != "lagrange")
        assert (await call(socket, "set_nothing"))["retcode"] == unknown
        assert (await call(socket, "get_group_member_info", group_id=1, user_id=2))["retcode"]
        assert not qq.sent
        ids = [(await send(part("text", text="好")))["data"]["message_id"] for _ in range(9)]
        assert ids != sorted(ids) and (min(ids) < 0) == (client != "napcat")
        if client == "napcat":
            assert (await send(part("node", content=[]), part("text", text="好")))[
                "retcode"
            ] == 1400
            assert (await send(part("reply", id="7")))["retcode"] == 1200
