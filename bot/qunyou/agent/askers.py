"""What the model is told about the lines that it is to answer, and about who said them."""

from qunyou.agent.turn import Trigger, Turn
from qunyou.chat.types import Access
from qunyou.prompt.scene import Stage


def describe_askers(turn: Turn, stage: Stage) -> str:
    """It comes from the senders' ids, and stands where no nickname can imitate it."""
    numbers = {line.id: f"#{place}" for place, line in enumerate(turn.scene.history, 1)}
    shown = {numbers[t.line.id]: t for t in turn.triggers if t.line.id in numbers}
    several = len({trigger.sender.id for trigger in turn.triggers}) > 1
    unsure = several and all(trigger.cue != "call" for trigger in turn.triggers)
    said = [f"{' '.join(shown)} {'里有人在对你说，只回答找你的。' if unsure else '在对你说。'}"]
    latest = {trigger.sender.id: number for number, trigger in shown.items()}
    said += [f"{n} 的说话人是{roles}。" for n in latest.values() if (roles := _roles(shown[n]))]
    if late := " ".join(number for number, trigger in shown.items() if trigger.late):
        said.append(f"{late} 是你不在线时错过的消息，先说一声回晚了。")
    if several and stage == "planner":
        said.append("" if unsure else "一并回答；")
        said.append("替其中一人调用功能时，加上参数 line=他那条的编号。")
    return "".join(said)


def _roles(trigger: Trigger) -> str:
    owner = "你的主人" if trigger.sender.access == Access.OWNER else ""
    return "、".join(filter(None, (trigger.rank, owner)))
