"""The chat model writes the message, in persona, from all that the run has learnt."""

from qunyou.agent.asking import ask
from qunyou.agent.core import Core
from qunyou.agent.speech import NothingToSayError, say
from qunyou.agent.turn import Turn
from qunyou.llm.types import ModelError
from qunyou.prompt.scene import Stage
from qunyou.prompt.transcript import as_data

TRIES = 2
NO_WORDS = "模型两次都没有写出能发的话（回答是空的，或者只有思考、标记、续写的聊天记录）"


async def reply(
    core: Core, turn: Turn, guidance: str = "", quote: int | None = None, stage: Stage = "replyer"
) -> bool:
    """Return whether the model had anything to say. Raises `ModelError` if someone is waiting."""
    facts = {"你的分析": turn.analysis, "你已经发出": "\n".join(turn.said), "这次要说": guidance}
    brief = [f"{label}：{as_data(text)}" for label, text in facts.items() if text]
    brief.append("直接写出你要发的话。")
    for _ in range(TRIES):
        answer = await ask(core, turn, stage, "\n".join(brief))
        while turn.should_redo():
            answer = await ask(core, turn, stage, "\n".join(brief))
        try:
            await say(core, turn, answer.text, quote)
        except NothingToSayError:
            turn.trace.add("note", "回复模型没有写出内容")
        else:
            return True
        if not (turn.addressed and turn.owes):
            return False
    raise ModelError("unavailable", f"{NO_WORDS}：{answer.model}")
