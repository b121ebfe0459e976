"""Where the bot has been told not to speak."""

from qunyou.agent.core import Core
from qunyou.chat.identity import Chat


def silenced(core: Core, chat: Chat) -> str:
    """Why the owner or an admin keeps it quiet there, or ""."""
    settings, known = core.config.settings.of(chat), core.store.chats.get(chat)
    whitelist = settings.agent_chat_whitelist if chat.is_group and not chat.is_simulated else ()
    standing = known.standing if known else "served"
    reasons = {
        "不在群白名单里": whitelist and chat.id not in whitelist,
        "等待批准": standing == "waiting",
        "已被拒绝": standing == "refused",
        "已关闭": not settings.enabled,
        "管理员让它安静": core.outbox.mutes.holds(chat, "mute"),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
