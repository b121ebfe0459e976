"""How each real QQ client differs: its ids, its fields, what it lacks and what it refuses.

Paths are in NapNeko/NapCatQQ `packages/napcat-onebot/`, LLOneBot/LuckyLilliaBot `src/onebot11/`
and LagrangeDev/Lagrange.Core `Lagrange.OneBot/`. Nothing was recorded from live QQ.
"""

import base64
import binascii
from collections.abc import Callable, Container
from typing import Any, ClassVar, Literal

from qunyou.testing._onebot import Json, segment

ClientName = Literal["napcat", "llonebot", "lagrange"]
Cause = Literal["unknown", "absent", "owner", "admin", "private", "denied"]
"""Why a group action fails: its message or member is not there, the member's role, or QQ's no."""
SENDABLE = {"text", "at", "reply", "face", "image", "record", "video", "node", "json", "file"}
SENDABLE |= {"mface", "dice", "rps", "music", "markdown", "forward", "poke", "contact", "location"}
STANDARD = {"friend_add_request", "essence_msg", "group_special_title"} | {
    f"group_{name}"
    for name in ("add_request", "admin", "ban", "card", "kick", "leave", "name", "whole_ban")
}
"""What follows `set_` in the actions that all three have."""


class RefusedError(Exception):
    def __init__(self, message: str, retcode: int = 0, status: str = "failed") -> None:
        self.message, self.retcode, self.status = message, retcode, status


class Lenient:
    """NapCat's shapes with ids that count up. It takes whatever it can read."""

    name = "FakeQQ"
    strict = False
    failed, unknown_action = 1200, 1404
    setters: ClassVar[set[str]] = set()
    default_mute = 0
    anchor = "message_seq"
    """The parameter that says where a page of history begins."""
    speech_to_text = "fetch_ptt_text"
    unheard = ("消息中不包含语音", "获取语音转文字结果失败")
    """What it says of a message without voice, and of a voice without words."""
    record_format, inlines = "", True
    """`get_record`'s default format, and whether it answers with the bytes."""
    names_ai_records = False
    """Whether `send_group_ai_record` answers with the message's id."""

    def message_id(self, count: int) -> int:
        return count

    def lacks(self, action: str) -> bool:
        name = action.removeprefix("set_")
        return self.strict and name != action and name not in STANDARD | self.setters

    def response(self, data: Any, retcode: int, message: str, status: str) -> Json:
        texts = {"message": message, "wording": message}
        return {"status": status, "retcode": retcode, "data": data, **texts}

    def received(self, part: Json, name_of: Callable[[str], str]) -> Json:
        """A segment, given in NapCat's form, as this client reports it."""
        return part

    def event(self, message: Json) -> Json:
        return message

    def sendable(self, body: list[Json], private: bool, known: Container[int]) -> list[Json]:
        """What reaches the chat. `known` are the ids that can be quoted."""
        for part in body if self.strict else ():
            kind, data = part["type"], part["data"]
            if kind not in SENDABLE:
                raise RefusedError(f"未知的消息类型：{kind}")
            if kind in ("image", "record", "video"):
                _check_file(data["file"])
            if kind == "record" and data["file"].startswith("base64://"):
                self.check_sound(base64.b64decode(data["file"].removeprefix("base64://")))
        return body

    def check_file_query(self, action: str, params: Json, known: Container[str]) -> None:
        if "group" in action and "group_id" not in params:
            raise RefusedError("group_id is required")
        if params["file_id"] not in known:
            raise RefusedError("real fileUUID not found!")

    def check_sound(self, data: bytes) -> None:
        """The client makes SILK of it."""
        if not data.startswith((b"RIFF", b"ID3", b"\xff", b"OggS", b"#!", b"\x02#!")):
            raise RefusedError("语音转换失败, 请检查语音文件是否正常")

    def forward(self, messages: list[Json]) -> Json:
        return {"messages": messages}

    def nested(self, ref: str, messages: list[Json]) -> Json:
        """A forward inside a forward."""
        return segment("forward", id=ref, content=messages)

    def history(self, events: list[Json], place: int | None, params: Json) -> list[Json]:
        """From the anchor, which is included, NapCat goes to newer messages unless told not to."""
        count = int(params.get("count", 20))
        if place is None:
            return events[-count:]
        backwards = params.get("reverse_order") or params.get("reverseOrder")
        return events[: place + 1][-count:] if backwards else events[place : place + count]

    def group_mute(self, until: int) -> Json:
        """The fields of a group's info that tell of a whole-group mute."""
        return {"group_all_shut": -1 if until else 0} if until or self.strict else {}

    def member_mute(self, until: int) -> Json:
        return {"shut_up_timestamp": until}

    def muted(self) -> RefusedError:
        return RefusedError('EventChecker Failed: sendMsg {"result": 120, "errMsg": ""}')

    def no_request(self) -> RefusedError:
        return RefusedError("No such request")

    def done(self, action: str) -> Any:
        """The data of a group action that worked. NapCat passes some of QQ's results on raw."""
        return _raw_result(action, 0, "") if self.strict else None

    def refuse(self, action: str, cause: Cause) -> Any:
        """Raises, or returns the data with which the refusal is reported as a success."""
        if action == "set_group_ban":
            told = {"absent": "user not in group", "denied": "ERR_NOT_GROUP_ADMIN"}
            raise RefusedError(told.get(cause, f"cannot ban {cause}"))
        if action == "delete_msg":
            late = "Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/recallMsg"
            raise RefusedError("Recall failed" if cause == "unknown" else late)
        if cause == "unknown":
            raise RefusedError("msg not found")
        return _raw_result(action, 1, "没有权限")

    def stored(self, message: Json, recalled: bool) -> Json:
        """What `get_msg` answers."""
        if recalled:
            raise RefusedError("消息不存在")
        return message


class NapCat(Lenient):
    """`action/msg/SendMsg.ts`, `api/msg.ts` and `action/group/GetGroupInfo.ts`."""

    name, strict = "NapCat.Onebot", True
    setters: ClassVar[set[str]] = {"msg_emoji_like"}

    def message_id(self, count: int) -> int:
        return _hashed(count) >> 1

    def sendable(self, body: list[Json], private: bool, known: Container[int]) -> list[Json]:
        if len({part["type"] == "node" for part in body}) > 1:
            raise RefusedError("转发消息不能和普通消息混在一起发送", 1400)
        kept = [
            part
            for part in super().sendable(body, private, known)
            if not (part["type"] == "at" and private)
            if part["type"] != "reply" or int(part["data"]["id"]) in known
        ]
        mentioned = (str(part["data"]["qq"]) for part in kept if part["type"] == "at")
        if not all(whom == "all" or whom.isdecimal() for whom in mentioned):
            raise RefusedError("Get Uid Error")
        if not kept:
            raise RefusedError("消息体无法解析")
        return kept


class LLOneBot(Lenient):
    """`entities.ts`, `action/group/GetGroupInfo.ts` and `action/go-cqhttp/`."""

    name, strict, default_mute = "LLOneBot", True, 1800
    speech_to_text, unheard = "voice_msg_to_text", ("该消息不是语音消息", "未识别到文字")
    record_format, inlines, names_ai_records = "mp3", False, True
    setters: ClassVar[set[str]] = {"msg_emoji_like"}

    def message_id(self, count: int) -> int:
        return _signed(_hashed(count))

    def received(self, part: Json, name_of: Callable[[str], str]) -> Json:
        data = part.get("data") or {}
        match part.get("type"):
            case "at":
                return segment("at", **{"name": name_of(data["qq"])} | data)
            case "image" if "sub_type" in data:
                kept = {key: data[key] for key in ("file", "url", "file_size") if key in data}
                return segment("image", **kept, subType=data["sub_type"])
            case "file" if "file_id" in data:
                return segment("file", **data | {"url": "", "path": ""})
            case "face":
                return segment("face", id=data["id"], sub_type=1)
        return part

    def event(self, message: Json) -> Json:
        """A temporary session's group is in its sender."""
        if message["message_type"] == "private" and "group_id" in message:
            message["sender"]["group_id"] = message.pop("group_id")
        return message

    def forward(self, messages: list[Json]) -> Json:
        return {"messages": [{"sender": m["sender"], "content": m["message"]} for m in messages]}

    def nested(self, ref: str, messages: list[Json]) -> Json:
        return segment("forward", id=ref)

    def history(self, events: list[Json], place: int | None, params: Json) -> list[Json]:
        page = events[: None if place is None else place + 1][-int(params.get("count", 20)) :]
        return page[::-1] if params.get("reverseOrder") else page

    def group_mute(self, until: int) -> Json:
        return {"shut_up_all_timestamp": until}

    def muted(self) -> RefusedError:
        return RefusedError("当前处于被禁言状态")

    def no_request(self) -> RefusedError:
        return RefusedError("flag 不存在")

    def done(self, action: str) -> Any:
        return None

    def refuse(self, action: str, cause: Cause) -> Any:
        if action != "delete_msg" or cause == "unknown":
            told = {"unknown": "消息不存在", "private": "只支持群聊消息"}
            raise RefusedError(told.get(cause, "没有权限"))

    def stored(self, message: Json, recalled: bool) -> Json:
        return message | {"status": "deleted" if recalled else "normal"}


class Lagrange(LLOneBot):
    """`Core/Operation/` and `Core/Entity/OneBotGroupMember.cs`. An error is only a number."""

    name, anchor = "Lagrange.OneBot", "message_id"
    failed, unknown_action, speech_to_text = 200, 404, ""
    setters: ClassVar[set[str]] = {"group_reaction"}

    def message_id(self, count: int) -> int:
        return _signed(_hashed(count) & 0xFFFF0000 | count & 0xFFFF)

    def lacks(self, action: str) -> bool:
        return action in ("get_image", "get_record") or super().lacks(action)

    def response(self, data: Any, retcode: int, message: str, status: str) -> Json:
        return {"status": status, "retcode": retcode, "data": data}

    def received(self, part: Json, name_of: Callable[[str], str]) -> Json:
        data = part.get("data") or {}
        match part.get("type"):
            case "image" if "sub_type" in data:
                link = {"file": data["url"], "url": data["url"], "filename": data["file"]}
                return segment("image", **link, summary=data["summary"], subType=data["sub_type"])
            case "file" if "file_id" in data:
                ids = {"file_id": data["file_id"], "file_hash": data["file_id"][::-1]}
                return segment("file", file_name=data["file"], **ids, url=data["url"])
            case "record" if "url" in data:
                return segment("record", file=data["url"], url=data["url"])
            case "face":
                return segment("face", id=data["id"], large=False)
        return super().received(part, name_of)

    def check_file_query(self, action: str, params: Json, known: Container[str]) -> None:
        super().check_file_query(action, params, known)
        sender_and_hash = "user_id" in params and params.get("file_hash") == params["file_id"][::-1]
        if not ("busid" in params if "group" in action else sender_and_hash):
            raise RefusedError("")

    def event(self, message: Json) -> Json:
        lacking = {"message_seq", "real_id", "message_format", "group_name"}
        if message["message_type"] == "private":
            lacking.add("group_id")
        return {key: value for key, value in message.items() if key not in lacking}

    def forward(self, messages: list[Json]) -> Json:
        def node(message: Json) -> Json:
            who = {"user_id": str(message["user_id"]), "nickname": message["sender"]["nickname"]}
            return segment("node", **who, content=message["message"])

        return {"message": [*map(node, messages)]}

    def history(self, events: list[Json], place: int | None, params: Json) -> list[Json]:
        return super().history(events, place, {"count": params.get("count", 20)})

    def group_mute(self, until: int) -> Json:
        return {}

    def member_mute(self, until: int) -> Json:
        return {}

    def muted(self) -> RefusedError:
        return RefusedError("", 120)

    def no_request(self) -> RefusedError:
        return RefusedError("", 1, status="ok")

    def refuse(self, action: str, cause: Cause) -> Any:
        if action not in ("set_group_ban", "set_group_kick"):
            raise RefusedError("", self.failed if cause == "unknown" else 1)

    def stored(self, message: Json, recalled: bool) -> Json:
        return message


CLIENTS: dict[ClientName | None, type[Lenient]] = {
    None: Lenient,
    "napcat": NapCat,
    "llonebot": LLOneBot,
    "lagrange": Lagrange,
}


def _check_file(file: str) -> None:
    """A path is one on the client's machine, which is seldom the bot's."""
    if file.startswith("base64://"):
        try:
            base64.b64decode(file.removeprefix("base64://"), validate=True)
        except binascii.Error:
            raise RefusedError("rich media transfer failed") from None
    elif not file.startswith(("http://", "https://")):
        raise RefusedError(f"ENOENT: no such file or directory, open '{file[:100]}'")


def _raw_result(action: str, code: int, words: str) -> Json | None:
    if action.endswith("_essence_msg"):
        return {"errCode": 0, "errMsg": "success", "result": {"wording": words, "errorCode": code}}
    return {"result": code, "errMsg": words} if action == "set_msg_emoji_like" else None


def _hashed(count: int) -> int:
    return count * 2654435761 & 0xFFFFFFFF


def _signed(number: int) -> int:
    return number - (number >> 31 << 32)
