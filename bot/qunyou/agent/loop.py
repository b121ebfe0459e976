"""The action loop: analyse, call functions, read their results, and again."""

from qunyou.agent.asking import plan
from qunyou.agent.copies import without_lines
from qunyou.agent.parts import Parts
from qunyou.agent.replyer import reply
from qunyou.agent.step import Step
from qunyou.agent.turn import Turn


async def act(parts: Parts, turn: Turn) -> None:
    if not turn.persona.agent_mode:
        await reply(parts, turn, stage="plain")
        return

    most = turn.settings.max_thinking_times
    for _ in range(min(most, turn.persona.max_rounds or most)):
        answer = await plan(parts, turn)
        if answer and answer.text:
            turn.analysis = without_lines(answer.text, turn.scene)
        if not answer or not answer.calls:
            break

        step = Step(parts, turn, answer)
        if step.speaks and turn.should_redo():
            continue
        await step.run()
        if turn.stopped or step.is_last:
            return
    else:
        turn.trace.add("note", "到了步数上限")

    if turn.addressed and turn.owes:
        await reply(parts, turn)
