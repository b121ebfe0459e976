"""A few rules that stand in for a model in the terminal and 试聊, so that the loop can be seen."""

import json
import re
from typing import Any

from qunyou.agent.turn import Turn
from qunyou.llm.types import Answer, Call, Request, Usage

LABEL = "【离线模式】"
HELP = (
    "还没有配置模型，我只会按规则查东西。试试问：“yyds 是什么意思”、"
    "“还记得我说过的猫吗”、“你有哪些技能”。你说的话我都记下了。"
)
JARGON = re.compile(
    r"(?:什么是|啥是|啥叫|什么叫)\s*(.+?)[\s?？]*$|^(.+?)\s*(?:是|指)?(?:什么意思|啥意思|什么梗)"
    r"|^(.+?)\s*是(?:什么|啥)[\s?？]*$"
)
MEMORY = re.compile(r"还?记得|之前|上次|以前|说过|提过|提到|聊过|谁说|我喜欢什么")
NOT_A_TOPIC = re.compile(rf"{MEMORY.pattern}|[你我的了吗呢?？]|那[个家件次]|什么|说")


def answer_offline(turn: Turn, request: Request) -> Answer:
    turn.whole = True
    offered = {tool["function"]["name"] for tool in request.tools}
    if not offered:
        return Answer(LABEL + HELP, (), None, Usage(), "离线模式")
    if turn.steps:
        found = "\n".join(result["content"] for result in turn.steps[-1][1:])
        return _calling("send_message", content=LABEL + found)
    asked = turn.triggers[-1].line.text if turn.triggers else ""
    name, arguments = _lookup(re.sub(r"@\S+", "", asked).strip())
    if name in offered:
        return _calling(name, **arguments)
    return _calling("send_message", content=LABEL + HELP)


def _lookup(words: str) -> tuple[str, dict[str, Any]]:
    if skill := re.search(r"技能\s*([A-Za-z][\w-]*)|([A-Za-z][\w-]*)\s*技能", words, re.ASCII):
        return "get_skill_content", {"name": skill[1] or skill[2]}
    if re.search("技能|会(?:做|干)?(?:什么|啥)|能(?:做|干)(?:什么|啥)", words):
        return "list_skills", {}
    if MEMORY.search(words):
        return "query_memory", {"query": NOT_A_TOPIC.sub(" ", words).strip() or words}
    if term := JARGON.search(words):
        return "query_jargon", {"words": [next(filter(None, term.groups())).strip('“”"「」 ')]}
    return "", {}


def _calling(function: str, /, **arguments: Any) -> Answer:
    wire = {"id": "offline", "function": {"name": function, "arguments": json.dumps(arguments)}}
    message = {"role": "assistant", "content": "", "tool_calls": [wire]}
    return Answer("", (Call("offline", function, arguments),), message, Usage(), "离线模式")
