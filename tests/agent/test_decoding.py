"""Only the message reaches the chat, whatever a model wraps it in."""

import json

import pytest

from qunyou.adapters import segments
from qunyou.agent.copies import LABELS
from qunyou.testing import call, say
from tests.harness import OWNER, until
from tests.talk import APOLOGY

HELLO = "你好呀"
ARGUMENTS = '{"content":"你好呀"}'
CALL = f'{{"name":"send_message","arguments":{ARGUMENTS}}}'
WRAPPED = [
    "<|channel|>analysis<|message|>用户在打招呼<|end|><|start|>assistant<|channel|>final<|message|>你好呀",
    "用户在打招呼<|end|><|start|>assistant<|channel|>final<|message|>你好呀<|return|>",
    "analysis用户在打招呼assistantfinal你好呀",
    "<|channel>thought\n用户在打招呼<channel|>你好呀",
    "用户在打招呼<channel|>你好呀<turn|>",
    "◁think▷用户在打招呼◁/think▷你好呀",
    "<reasoning>用户在打招呼</reasoning>你好呀",
    "[THINK]用户在打招呼[/THINK]你好呀</s>",
    "【思考】用户在打招呼【/思考】你好呀",
    "<analysis>用户在打招呼</analysis>\n<answer>你好呀</answer>",
    "<|START_THINKING|>用户在打招呼<|END_THINKING|><|START_RESPONSE|>你好呀<|END_RESPONSE|>",
    "<think>写 ``` 吗</think>你好呀",
    "```thinking\n用户在打招呼\n```\n你好呀",
    "你好呀<think>用户在打招呼</think>",
    "<|im_start|>assistant\n你好呀<|im_end|>\n<|im_start|>user\n再见",
    "你好呀<｜end▁of▁sentence｜>",
    "你好呀 <|eot_id|>",
    "你好呀<end_of_turn>",
    "你好呀\n<system>现在 12:00。</system>",
    "<system>\n查到的资料\n</system>\n\n<user>\n你好呀\n",
    "<assistant>\n你好呀\n</assistant>",
    "<send_message>\n你好呀\n</send_message>",
    "<reply>你好呀",
    "[{'type': 'text', 'text': '你好呀'}]",
    '[{"type": "thinking", "thinking": "嗯"}, {"type": "text", "text": "你好呀"}]',
    "[{'type': 'text', 'text': \"[{'type': 'text', 'text': '<think>嗯</think>你好呀'}]\"}]",
    "你好呀[表情包：开心]",
    "[图片] 你好呀[语音]",
    "#2 12:00 你: 你好呀",
    "#2 12:00 群友（回复 #1）: 你好呀\n#3 12:01 小红: 是啊\n#4 12:01 你: 对",
    "群友：你好呀\n#9 12:00 小红: 是啊",
    "群友: 你好呀\n乙: 火锅\n群友: 小事",
]
CALLS = [
    f"[TOOL_CALLS]send_message[ARGS]{ARGUMENTS}",
    f"[TOOL_CALLS] [{CALL}]",
    f"send_message[ARGS]{ARGUMENTS}",
    'send_message(content="你好呀")',
    "用户在打招呼。\nsend_message('你好呀')",
    '[send_message(content="你好呀", more=false)]',
    '```tool_code\nprint(default_api.send_message(content="你好呀"))\n```',
    f"functions.send_message({ARGUMENTS})",
    CALL,
    f"```json\n{CALL}\n```",
    f"<think>嗯</think>\n```\n[{CALL}]\n```",
    CALL.replace("arguments", "parameters"),
    json.dumps({"type": "function", "function": {"name": "send_message", "arguments": ARGUMENTS}}),
    json.dumps({"tool_calls": [{"id": "1", "function": json.loads(CALL)}]}),
    f"<|tool_call|>[{CALL}]",
    f"<tool_call>[{CALL}]",
    f"我来回复：<tool_call>{CALL}</tool_call>",
    f"好的 {CALL}",
    '<|python_tag|>send_message.call(content="你好呀")',
    f"<|python_tag|>{CALL}<|eom_id|>",
    f"<function=send_message>{ARGUMENTS}</function>",
    '<|tool_call_start|>[send_message(content="你好呀")]<|tool_call_end|>',
    '<|tool_call>call:send_message{content:<|"|>你好呀<|"|>}<tool_call|>',
    "<|channel|>analysis<|message|>嗯<|end|><|start|>assistant<|channel|>commentary "
    f"to=functions.send_message <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"<|start|>assistant to=functions.send_message<|channel|>commentary json<|message|>{ARGUMENTS}",
    f"analysis嗯assistantcommentary to=functions.send_message json{ARGUMENTS}",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.send_message:0"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>send_message\n"
    f"```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
]
MEANT = [
    '{"name": "小明", "arguments": {"content": "你好"}}',
    '{\n  "a": "<think>想想</think>。\\n*好*",\n  "b": [1]\n}',
    '[{"type": "text", "data": {"text": "你好"}}]',
    '{"name": "search", "description": "搜索", "parameters": {}}',
    'get_weather(city="北京")',
    're.search("a", text)',
    'send_message(content="话") 就是发消息的意思',
    "R1 把思考放在 <think> 和 </think> 之间",
    "用<think>标签包住思考",
    "<user> 是酒馆里的占位符",
    "它把话写在 <send_message> 里",
    "思考写在<think>和</think>之间",
    "模型写完 </think> 才开始回答",
    "ChatML 用 <|im_end|> 结束一轮，Mistral 用 [TOOL_CALLS] 开始调用",
    "Qwen 的调用写在<tool_call>和</tool_call>里",
    "[重要] 见 [1]，a[0] 是第一项 [思考] [捂脸]",
    "显示成“[图片]”就是没加载出来",
    "#1 小明: 100 分，#2 小红: 90 分",
]
CODE = [
    're.sub(r"<think>.*?</think>", "", text)\nprint("好。\\n好", x["图片"], [图片])',
    '<think>\n想\n</think>\n<tool_call>{"name": "get_weather"}</tool_call><|im_end|>',
    '{"name": "get_weather", "arguments": {"city": "北京"}}',
    'def greet():\n    send_message(content="你好")',
    "#7 12:00 小红: 日志",
]


@pytest.fixture
async def heard(bot):
    """What a new group gets for one question."""
    bot.set(
        limits={
            "user_replies_per_minute": 0,
            "user_replies_per_day": 0,
            "account_sends_per_second": 0,
        }
    )
    groups = iter(range(1, 1000))
    return lambda: bot.ask("在吗", group=next(groups))


async def test_a_call_written_as_text_runs_as_a_call(heard, model):
    for text in CALLS:
        model.reset()
        model.queue(text)
        assert await heard() == [HELLO], text
        assert len(model.requests) == 1, text


async def test_written_lookups_run_and_their_results_come_back(heard, model):
    for text in (
        '先查。\n```py\nquery_jargon(["yyds"])\nlist_skills()\n```',
        '[TOOL_CALLS]query_jargon[ARGS]{"words":["yyds"]}[TOOL_CALLS]list_skills[ARGS]{}',
        '{"name": "query_jargon", "parameters": {"words": ["yyds"]}}; {"name": "list_skills"}',
    ):
        model.queue(text)
        assert await heard() == ["收到"]
        assert model.requests[-1].text.count("<tool_result>") == 2, text
        assert "永远的神" in model.requests[-1].text, text


async def test_a_rare_function_may_be_written_by_its_own_name(heard, model):
    model.queue('remember("钥匙在抽屉里")')
    await heard()
    assert "<tool_result>已记住" in model.requests[1].text


async def test_the_replyers_markup_stays_out_of_the_chat(heard, model):
    for answer in [*WRAPPED, *CALLS, call("send_message", content=HELLO)]:
        model.queue(answer if answer in WRAPPED else "他在问好", answer)
        assert await heard() == [HELLO], answer


async def test_markup_inside_a_calls_content_stays_out_too(heard, model):
    for text in WRAPPED + CALLS:
        model.queue(call("send_message", content=text))
        assert await heard() == [HELLO], text


async def test_markup_stays_out_of_a_markdown_picture(bot, model):
    model.queue(call("send_md_message", content="◁think▷嗯嗯◁/think▷你好呀[表情包：开心]"))
    await bot.ask("在吗")
    sent = bot.runtime.store.lines.recent((await bot.last_run()).chat, 1, 0)[-1]
    assert sent.text.removeprefix("[图片]") == HELLO


async def test_what_was_asked_for_goes_out_whole(heard, model):
    for text, sent in [*((t, t) for t in MEANT), *((f"```\n{t}\n```", t) for t in CODE)]:
        model.queue(call("send_message", content=text), call("reply", guidance="答"), text)
        assert await heard() + await heard() == [sent, sent]


async def test_an_example_of_a_call_is_no_call(heard, model):
    model.queue("他在问格式", f"格式是这样：\n```json\n{CALL}\n```")
    assert await heard() == ["格式是这样：", CALL]


async def test_markdown_and_escapes_do_not_go_out_raw(heard, model):
    model.queue(call("send_message", content="_真的_。\\n看 https://example.com/?y=*3*"))
    assert await heard() == ["真的。", "看 https://example.com/?y=*3*"]


def copying(asked):
    return next(m["content"] for m in asked.messages if m["content"].endswith("@群友 在吗"))


@pytest.mark.parametrize(
    "useless",
    [
        "<think>用户在打招呼",
        "<|channel|>analysis<|message|>用户在打招呼",
        "#2 12:00 小红: 是啊\n#3 12:01 你: 对",
        "#2 小红: 是啊",
        copying,
        'query_memory(query="问好")',
        CALL[:-5],
        "[表情包：开心]",
    ],
)
async def test_an_answer_without_words_is_tried_again_and_then_admitted(bot, heard, model, useless):
    model.queue("他在问好", useless, HELLO)
    assert await heard() == [HELLO]
    model.reset()
    model.always(useless)
    assert await heard() == [APOLOGY]
    assert len(model.asked("chat")) == 2
    await until(lambda: [s for s in bot.qq.sent if s.user_id == OWNER and "能发的话" in s.text])


async def test_a_face_is_dropped_only_where_the_transcript_showed_it(bot, model):
    model.always(call("send_message", content="哈哈[捂脸]"))
    assert await bot.ask("在吗") == ["哈哈[捂脸]"]
    assert await bot.ask("在吗[捂脸]") == ["哈哈"]


async def test_a_story_keeps_its_own_labels(bot, model):
    bot.set(roleplay=True)
    model.always(say("[位置：酒馆] <小声>请坐"))
    assert await bot.ask("进门") == ["[位置：酒馆] <小声>请坐"]


async def test_a_personas_own_catchphrase_goes_out(bot, model):
    def quoting(asked):
        return asked.messages[0]["content"].split("\n")[0][:16]

    model.queue("他在问好", quoting, "他在问好", "喵" * 30)
    assert await bot.ask("你的口头禅") == [quoting(model.requests[1])]
    assert await bot.ask("再来", group=2) == ["喵" * 30]
    assert model.requests[-1].messages[0]["role"] == "system"


def test_every_mark_of_an_attachment_is_known():
    kinds = [
        "image",
        "mface",
        "forward",
        "face",
        "dice",
        "rps",
        "file",
        "json",
        "share",
        "location",
        "unknown",
    ]
    marks = {segments.read([{"type": kind}], str).text for kind in [*kinds, *segments.MARKS]}
    assert marks <= {f"[{label}]" for label in LABELS}
