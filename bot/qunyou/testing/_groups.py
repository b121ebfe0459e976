"""What QQ lets an account do in a group. Each client reports a refusal in its own way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qunyou.testing._clients import Cause, Lenient
from qunyou.testing._onebot import Json

RANKS = {"member": 0, "admin": 1, "owner": 2}
OWN_RECALL_SECONDS = 120
LONGEST_MUTE_SECONDS = 30 * 86400
ON_MEMBERS = ("set_group_ban", "set_group_kick", "group_poke")
ON_MESSAGES = (
    *("delete_msg", "set_essence_msg", "delete_essence_msg"),
    *("set_msg_emoji_like", "set_group_reaction"),
)
ACTIONS = (*ON_MEMBERS, *ON_MESSAGES, "friend_poke")


@dataclass
class Groups:
    client: Lenient
    self_id: int
    member: Callable[[int, int], Json]
    members: dict[tuple[int, int], Json]
    mutes: dict[tuple[int, int], int]
    refusing: set[str] = field(default_factory=set)
    recalled: dict[int, Json] = field(default_factory=dict)
    notices: list[Json] = field(default_factory=list)
    """What QQ has yet to report of the bot's own actions."""

    def perform(self, action: str, params: Json, messages: dict[int, Json]) -> Any:
        """`messages` are those that the client knows."""
        message = messages.get(int(params["message_id"])) if action in ON_MESSAGES else None
        about = message or params
        group_id, user_id = int(about.get("group_id", 0)), int(about.get("user_id", 0))
        if self.client.strict and (cause := self._cause(action, params, message)):
            return self.client.refuse(action, cause)
        match action:
            case "set_group_ban":
                seconds = int(params.get("duration", self.client.default_mute))
                self.mutes[group_id, user_id] = seconds and int(time.time()) + seconds
                kind = "ban" if seconds else "lift_ban"
                self._report("group_ban", group_id, user_id, sub_type=kind, duration=seconds)
            case "set_group_kick":
                self.members.pop((group_id, user_id), None)
                self._report("group_decrease", group_id, user_id, sub_type="kick")
            case "delete_msg":
                number = int(params["message_id"])
                self.recalled[number] = messages.pop(number)
                self._report("group_recall", group_id, user_id, message_id=number)
        return self.client.done(action)

    def admit(self, request: Json, params: Json) -> Any:
        """Answer someone who asked to join."""
        action, group_id, user_id = "set_group_add_request", request["group_id"], request["user_id"]
        if self.client.strict and (
            action in self.refusing or not self._rank(group_id, self.self_id)
        ):
            return self.client.refuse(action, "denied")
        if params.get("approve", True):
            self.member(group_id, user_id)
            self._report("group_increase", group_id, user_id, sub_type="approve")
        return None

    def _cause(self, action: str, params: Json, message: Json | None) -> Cause | None:
        about = message or params
        group_id, user_id = int(about.get("group_id", 0)), int(about.get("user_id", 0))
        if action in ON_MESSAGES and not message:
            return "unknown"
        if action in ON_MEMBERS and (group_id, user_id) not in self.members:
            return "absent"
        if action in self.refusing or int(params.get("duration", 0)) > LONGEST_MUTE_SECONDS:
            return "denied"
        own, theirs = self._rank(group_id, self.self_id), self._rank(group_id, user_id)
        if action == "delete_msg" and user_id == self.self_id:
            return None if own or time.time() - about["time"] < OWN_RECALL_SECONDS else "denied"
        if action in ("set_group_ban", "set_group_kick", "delete_msg") and own <= theirs:
            return "owner" if theirs == RANKS["owner"] else "admin" if theirs else "denied"
        if action.endswith("_essence_msg") and not own:
            return "denied"
        return "private" if action == "set_msg_emoji_like" and not group_id else None

    def _rank(self, group_id: int, user_id: int) -> int:
        return RANKS[self.members.get((group_id, user_id), {}).get("role", "member")]

    def _report(self, kind: str, group_id: int, user_id: int, **fields: Any) -> None:
        if self.client.strict and group_id:
            who = {"group_id": group_id, "user_id": user_id, "operator_id": self.self_id}
            self.notices.append({"notice_type": kind, **who, **fields})
