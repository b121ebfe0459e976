"""The action loop: analyse, call functions, read their results, and again."""

from qunyou.agent.asking import plan
from qunyou.agent.copies import without_lines
from qunyou.agent.core import Core
from qunyou.agent.replyer import reply
from qunyou.agent.step import Step
from qunyou.agent.turn import Turn, restarts_of


async def act(core: Core, turn: Turn) -> None:
    if not turn.persona.agent_mode:
        await reply(core, turn, stage="plain")
        return

    if restarts_of(turn.triggers).one_call_left:
        await reply(core, turn)
        return

    most = turn.settings.max_thinking_times
    for _ in range(min(most, turn.persona.max_rounds or most)):
        answer = await plan(core, turn)
        if answer and answer.text:
            turn.analysis = without_lines(answer.text, turn.scene)
        if not answer or not answer.calls:
            break

        step = Step(core, turn, answer)
        if step.speaks and turn.should_redo():
            continue
        await step.run()
        if turn.stopped or step.is_last:
            return
    else:
        turn.trace.add("note", "到了步数上限")

    if turn.addressed and turn.owes:
        await reply(core, turn)
