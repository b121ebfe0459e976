"""A card's greeting, which is treated as the model's first answer would be."""

from datetime import datetime

from qunyou.agent.bubbles import split
from qunyou.agent.feature import Host
from qunyou.chat.outgoing import Said
from qunyou.chat.types import Chat
from qunyou.features.lore.lore import Lore
from qunyou.features.lore.persona_texts import open_story
from qunyou.features.tavern.markup import without_html, without_thinking
from qunyou.features.tavern.scripts import rewrite_display, rewrite_output
from qunyou.prompt.scene import Scene


async def greet(bot: Host, lore: Lore, chat: Chat, greeting: str) -> Said | None:
    """Save the variables that it sets, and return what is to be said."""
    settings = bot.config.settings.of(chat)
    persona = bot.personas.of(chat, settings)
    asker = "" if chat.is_group else bot.store.chats.name_of(chat, chat.id) or "你"
    scene = Scene(chat, datetime.now(settings.zone), bot.config.names[0], asker, [])
    written = await open_story(lore, persona, scene, greeting)
    written = without_thinking(await rewrite_output(persona, scene, written))
    shown = without_html(await rewrite_display(persona, scene, written))
    text = "".join(split(shown, whole=True, story=True))
    return Said(text, None if shown == written else written) if text else None
