"""What a model copies from the transcript's form: lines' heads, and attachments' marks."""

import re

from qunyou.chat.faces import FACES
from qunyou.llm.decoding import CODE
from qunyou.prompt.scene import Scene
from qunyou.prompt.transcript import SELF

LINE = re.compile(
    r"# ?(?P<number>\d{1,9}) (?P<clock>(?:\d+月\d+日 )?\d\d?:\d\d )?"
    r"(?P<who>[^:：（\n]{1,40})(?:（[^\n]{0,200}?）)?[:：] *(?P<words>.*)"
)
"""A line as `prompt/transcript.py` writes it."""
LABELS = {
    *("图片", "表情包", "表情", "语音", "视频", "文件", "闪传文件", "合并转发", "卡片", "分享"),
    *("位置", "音乐", "推荐名片", "戳一戳", "骰子", "猜拳", "群公告", "不支持的消息"),
}
ATTACHMENT = re.compile(
    rf"""{CODE}|(?<![A-Za-z_"'“「])\[(?P<label>\w{{1,8}})(?:[:：][^\[\]\n]{{0,1500}})?\](?!\()"""
)


def without_lines(text: str, scene: Scene) -> str:
    """Only the bot's own new words. What follows an invented line answers nobody."""
    kept: list[str] = []
    fenced = copying = False
    for row in text.split("\n"):
        fenced ^= row.count("```") % 2 == 1
        if fenced or not (line := LINE.match(row)):
            copying = copying and row.startswith("  ")
            kept += [] if copying else [row]
            continue
        number, own = int(line["number"]), line["who"] in (SELF, scene.bot_name)
        shown = scene.history[number - 1].text if 0 < number <= len(scene.history) else None
        copying = shown is not None and line["words"].strip() == shown.split("\n")[0].strip()
        if copying:
            kept += [row.split(" ", 1)[1]] if kept and kept[0].endswith(("：", ":")) else []
        elif not (line["clock"] or (not kept and (own or number == len(scene.history) + 1))):
            kept.append(row)  # A ranking, say.
        elif own:
            kept.append(line["words"])
        else:
            break
    text, name = "\n".join(kept), re.escape(scene.bot_name)
    if script := re.match(rf"({name}: .+)\n(?:\S+: .*\n)+{name}: ", text):
        text = script[1]
    return re.sub(rf"^{name}[:：] *(?=\S)", "", text, count=1)


def without_marks(text: str, scene: Scene) -> str:
    """A face's name, or in a story any label, may be plain words, unless a member's line has it."""
    if "[" not in text:
        return text
    said = "\n".join(line.text for line in scene.history if not line.bot)
    shown = {found["label"] for found in ATTACHMENT.finditer(said)} & {*LABELS, *FACES.values()}
    labels = shown if scene.roleplay else shown | LABELS
    return ATTACHMENT.sub(lambda found: "" if found["label"] in labels else found[0], text)
