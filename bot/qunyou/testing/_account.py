"""What a QQ account knows, and how it answers each OneBot action."""

import itertools
import time
from functools import partial
from typing import Any

from qunyou.testing._clients import CLIENTS, ClientName
from qunyou.testing._groups import ACTIONS, Groups
from qunyou.testing._onebot import Json, Sent, cq_string, segments
from qunyou.testing._voice import ACTIONS as VOICE_ACTIONS
from qunyou.testing._voice import Voices


class Account:
    _host: str
    """Where its files are served."""

    def __init__(self, self_id: int, client: ClientName | None) -> None:
        self.self_id, self._client = self_id, CLIENTS[client]()
        self.sent: list[Sent] = []
        self.messages: dict[int, Json] = {}
        self.files: dict[str, bytes] = {}
        self._voices = Voices(self._client, self.files)
        self._ids = itertools.count(1000)
        self._members: dict[tuple[int, int], Json] = {}
        self._forwards: dict[str, list[Json]] = {}
        self._requests: dict[str, Json] = {}
        self._mutes: dict[tuple[int, int], int] = {}
        """Until when someone, or with user 0 everyone, is muted in a group."""
        self._groups = Groups(self._client, self_id, self._member, self._members, self._mutes)
        self._answers: dict[str, Any] = {}

    def _perform(self, action: str, params: Json) -> Any:
        if action in self._answers:
            data = self._answers[action]
            return data(params) if callable(data) else data
        if self._client.lacks(action):
            raise NotImplementedError
        if action.endswith("_add_request"):
            if (
                not (request := self._requests.pop(params.get("flag", ""), {}))
                and self._client.strict
            ):
                raise self._client.no_request()
            if request.get("sub_type") == "add":
                return self._groups.admit(request, params)
        if action in ACTIONS:
            return self._groups.perform(action, params, self.messages)
        if action in VOICE_ACTIONS:
            return self._voices.answer(action, params, self.messages, self._record)
        if action.startswith("send_") and action.endswith("_msg"):
            return self._record(action, params)
        if action == "set_group_leave":
            left = int(params["group_id"])
            for key in [key for key in self._members if key[0] == left]:
                del self._members[key]
        if action.startswith("set_"):
            return None
        if action in ("get_group_msg_history", "get_friend_msg_history"):
            ids = (params["group_id"], 0) if "group" in action else (0, params["user_id"])
            return self._history(int(ids[0]), int(ids[1]), params)
        if action in ("get_group_file_url", "get_private_file_url"):
            self._client.check_file_query(action, params, self.files)
            return {"url": self._link(params["file_id"])}
        return self._query(action, params)

    def _query(self, action: str, params: Json) -> Any:
        group_id, user_id = int(params.get("group_id", 0)), int(params.get("user_id", 0))
        match action:
            case "get_msg":
                gone = self._groups.recalled.get(number := int(params["message_id"]))
                return self._client.stored(gone or self.messages[number], bool(gone))
            case "get_forward_msg":
                ref = str(params.get("id") or params["message_id"])
                return self._client.forward(self._forwards[ref])
            case "get_image":
                name = params["file"]
                size = str(len(self.files[name]))
                return {"file": f"/app/qq/{name}", "url": self._link(name), "file_size": size}
            case "get_login_info" | "get_stranger_info":
                return self._member(0, user_id or self.self_id)
            case "get_group_member_info":
                if self._client.strict and user_id != self.self_id:
                    member = self._members[group_id, user_id]
                else:
                    member = self._member(group_id, user_id)
                return member | self._client.member_mute(self._mutes.get((group_id, user_id), 0))
            case "get_group_member_list":
                return [member for key, member in self._members.items() if key[0] == group_id]
            case "get_group_info":
                return _group(group_id) | self._client.group_mute(self._mutes.get((group_id, 0), 0))
            case "get_group_list":
                return [_group(known) for known in {key[0] for key in self._members} if known]
            case "get_friend_list":
                return [member for key, member in self._members.items() if not key[0]]
            case "get_status":
                return {"online": True, "good": True}
            case "get_version_info":
                return {
                    "app_name": self._client.name,
                    "app_version": "1",
                    "protocol_version": "v11",
                }
        raise NotImplementedError

    def _record(self, action: str, params: Json) -> Json:
        private = "private" in action or params.get("message_type") == "private"
        group_id = None if private or not params.get("group_id") else int(params["group_id"])
        user_id = None if group_id else int(params["user_id"])
        mutes = (self._mutes.get((group_id or 0, whom), 0) for whom in (0, self.self_id))
        if max(mutes) > time.time():
            raise self._client.muted()
        body = segments(params.get("messages") or params["message"])
        body = self._client.sendable(body, not group_id, self.messages)
        event = self._message(group_id, self.self_id, body, {"target_id": group_id or user_id})
        self.sent.append(Sent(event["message_id"], group_id, user_id, body))
        return {"message_id": event["message_id"]}

    def _history(self, group_id: int, user_id: int, params: Json) -> Json:
        events = [
            event
            for event in self.messages.values()
            if event.get("group_id", 0) == group_id
            and (group_id or user_id in (event["user_id"], event.get("target_id")))
        ]
        anchor = int(params.get(self._client.anchor) or 0)
        place = events.index(self.messages[anchor]) if anchor else None
        if not events:
            raise LookupError("消息不存在")
        return {"messages": self._client.history(events, place, params)}

    def _message(self, group_id: int | None, user_id: int, body: list[Json], fields: Json) -> Json:
        member = self._member(group_id or 0, user_id)
        for field, key in (("name", "nickname"), ("card", "card"), ("role", "role")):
            member[key] = fields.pop(field, member[key])
        number = fields.get("message_id", self._client.message_id(next(self._ids)))
        body = [self._client.received(part, partial(self._name, group_id or 0)) for part in body]
        event = self._event("message", message_type="private", sub_type="friend", font=14)
        event |= {"message_id": number, "message_seq": number, "real_id": number}
        event |= {"message": body, "message_format": "array", "raw_message": cq_string(body)}
        sender = {key: member[key] for key in ("user_id", "nickname", "card")}
        if group_id:
            sender["role"] = member["role"]
            event |= {"message_type": "group", "sub_type": "normal", "group_id": group_id}
            event["group_name"] = _group(group_id)["group_name"]
        event |= {"user_id": user_id, "sender": sender} | fields
        self.messages[number] = self._client.event(event)
        return self.messages[number]

    def _inside(self, part: Json) -> Json:
        ref = part["data"].get("id") if part["type"] == "forward" else None
        return self._client.nested(ref, self._forwards[ref]) if ref in self._forwards else part

    def _name(self, group_id: int, user_id: str) -> str:
        member = self._members.get((group_id, int(user_id))) if str(user_id).isdecimal() else None
        return str(member["card"] or member["nickname"]) if member else f"用户{user_id}"

    def _member(self, group_id: int, user_id: int) -> Json:
        nickname = "机器人" if user_id == self.self_id else f"用户{user_id}"
        new = {"group_id": group_id, "user_id": user_id, "nickname": nickname}
        return self._members.setdefault((group_id, user_id), new | {"card": "", "role": "member"})

    def _event(self, post_type: str, **fields: Any) -> Json:
        return {"time": int(time.time()), "self_id": self.self_id, "post_type": post_type, **fields}

    def _link(self, name: str) -> str:
        return f"http://{self._host}/files/{name}?rkey={next(self._ids)}"


def _group(group_id: int) -> Json:
    name = f"测试群{group_id}"
    return {"group_id": group_id, "group_name": name, "member_count": 50, "max_member_count": 200}
