import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.features.markdown import typesetter as markdown
from qunyou.features.markdown.typesetter import Typesetter, tree
from tests.harness import ROOT, until
from tests.pictures import opened

EVERYTHING = """
# Title
Some **bold**, *light*, ~~gone~~, `code`, <https://example.org>, [a link](https://example.org)
![a picture](https://example.org/a.png) and a break\\
here.

3. three
   - [x] nested
-

> quoted

| a | b |
|:-:|--:|
| 1<br>2 | |

| only a head |
|-|

    indented

```no-such-language {x}
```
---
######
"""


@pytest.fixture(scope="module")
def typesetter(tmp_path_factory):
    made = Typesetter(tmp_path_factory.mktemp("fonts"))
    yield made
    made.stop()


def vivid(png):
    colours = opened(png).convert("RGB").getcolors(2**24)
    return sum(count for count, colour in colours if max(colour) - min(colour) > 100)


def texts(node):
    own = [node["text"]] if node["type"] == "text" else []
    return own + [text for child in node["children"] for text in texts(child)]


async def test_every_kind_of_block_is_drawn(typesetter):
    image = opened(await typesetter.draw(EVERYTHING))
    assert (image.format, image.width) == ("PNG", 920)
    assert 900 < image.height < 2000


async def test_code_is_highlighted(typesetter):
    assert vivid(await typesetter.draw("```\ndef f(): return 1\n```")) == 0
    assert vivid(await typesetter.draw("```Python\ndef f(): return 1\n```")) > 100


async def test_chinese_and_colour_emoji_are_drawn(typesetter):
    try:
        png = await typesetter.draw("中文 🎉")
    except UserError as error:
        if "缺少中文字体" in str(error) and not os.environ.get("CI"):
            pytest.skip("no Chinese font")
        raise
    assert vivid(png) > 100


async def test_typst_code_is_shown_and_not_run(typesetter):
    png = await typesetter.draw('#panic("run") #pagebreak() $x$ "); panic("run')
    assert opened(png).height < 200


def test_a_missing_chinese_font_is_noticed(tmp_path):
    script = (
        "import functools, runpy, sys, typst;"
        "typst.Fonts = functools.partial(typst.Fonts, include_system_fonts=False);"
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    template = ROOT / "res/typst/markdown.typ"
    command = [sys.executable, "-c", script, markdown.WORKER, template, tmp_path]
    lines = "\n".join(json.dumps(tree(text)) for text in ("你好", "hello"))
    answers = subprocess.run(command, input=lines.encode(), capture_output=True).stdout
    end = 4 + int.from_bytes(answers[:4])
    assert "缺少中文字体" in answers[4:end].decode()
    assert opened(answers[end + 4 :]).format == "PNG"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\n\n" * 600, "高度"),
        ("> " * 500 + "a", "嵌套"),
        ("|a" * 99 + "\n" + "|-" * 99 + "\na" * 99, "太大"),
    ],
    ids=["tall", "deep", "vast"],
)
async def test_what_cannot_be_a_picture_is_refused(typesetter, text, cause):
    with pytest.raises(UserError, match=cause):
        await typesetter.draw(text)


async def test_the_process_is_kept_until_it_is_slow_or_idle(typesetter, monkeypatch):
    first, process = await typesetter.draw("a"), typesetter.process
    assert await typesetter.draw("b") != first
    assert typesetter.process is process
    with monkeypatch.context() as patch:
        patch.setattr(markdown, "SECONDS", 0)
        with pytest.raises(UserError, match="排版超过了"):
            await typesetter.draw("c")
    await until(lambda: process.returncode is not None)

    monkeypatch.setattr(markdown, "IDLE_SECONDS", 0)
    assert await typesetter.draw("a") == first
    process = typesetter.process
    await until(lambda: process.returncode is not None)


def test_bold_closes_after_chinese_punctuation():
    assert "*" not in "".join(texts(tree("**注意：**这里和**“那里”**都要加粗")))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("#*`|->[]()\n 1.\\<\ud800", max_size=12))
def test_the_words_after_any_markup_survive(markup):
    assert "words" in json.dumps(tree(f"{markup}\n\nwords"))
