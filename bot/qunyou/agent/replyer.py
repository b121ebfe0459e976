"""The chat model writes the message, in persona, from all that the run has learnt."""

from qunyou.agent.asking import ask
from qunyou.agent.parts import Parts
from qunyou.agent.speech import NothingToSayError, say
from qunyou.agent.turn import Turn
from qunyou.prompt.scene import Stage
from qunyou.prompt.transcript import as_data


async def reply(
    parts: Parts, turn: Turn, guidance: str = "", quote: int | None = None, stage: Stage = "replyer"
) -> bool:
    """Return whether the model had anything to say."""
    facts = {"你的分析": turn.analysis, "你已经发出": "\n".join(turn.said), "这次要说": guidance}
    brief = [f"{label}：{as_data(text)}" for label, text in facts.items() if text]
    brief.append("直接写出你要发的话。")
    answer = await ask(parts, turn, stage, "\n".join(brief))
    while turn.should_redo():
        answer = await ask(parts, turn, stage, "\n".join(brief))
    try:
        await say(parts, turn, answer.text, quote)
    except NothingToSayError:
        turn.trace.add("note", "回复模型没有写出内容")
        return False
    return True
