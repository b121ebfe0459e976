import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.agent.bubbles import pages, split

seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "text",
    [
        "好耶 (*^▽^*) (´･ω･`) ^_^ >_<",
        "(╯°□°）╯︵ ┻━┻",
        "* _ * 困了",
        "2*3*4 = 24，2**10 是 1024，__init__ 别改",
        "看 https://example.com/a_b_c?x=1!y#z*w",
        "#1 说得对",
        "好耶~~真棒~~",
        "> _ <",
        "https://example.com/?y=*3* 和 www.a.cn/_b_/*c*",
        "^_^ -_- T_T T_T 눈_눈 눈_눈 _(:з」∠)_",
        "snake_case_name、_private 和 报告_最终_版本.docx",
        r"在 C:\new\文档\n1 里，或者 文档\new",
        r'写 print("好。\n好")，\n 是转义',
        r"用\n表示换行",
        "步骤：\n1. 烧水\n2. 下面",
    ],
)
def test_what_is_not_markdown_stays_whole(text):
    assert split(text) == [text]


@pytest.mark.parametrize(
    ("markdown", "bubbles"),
    [
        ("## 标题\n**很**重要，*真的*，用 `pip`", ["标题", "很重要，真的，用 pip"]),
        ("有这些：\n- 甲\n- **乙**", ["有这些：\n· 甲\n· 乙"]),
        ("[文档](https://a.cn/x_(y))", ["文档 https://a.cn/x_(y)"]),
        ("这样\n```py\n# a\n\nx = 2 ** 3\n```\n就行", ["这样", "# a\n\nx = 2 ** 3", "就行"]),
        ("| 名 | 分 |\n|---|--:|\n| 甲 | 1 |", ["名 | 分\n甲 | 1"]),
        ("| 甲 | 早<br>晚 |", ["甲 | 早 晚"]),
        ("## 🎉 水果：\n- 🍎 苹果\n- 【新】梨", ["🎉 水果：\n· 🍎 苹果\n· 【新】梨"]),
        ('看：```c++ title="a"\nx```\n好了', ["看：", "x", "好了"]),
        ("Python**很**好，__真的__，见 <https://a.cn>", ["Python很好，真的，见 https://a.cn"]),
        ("_真的_，我_真的_很 _really_ 喜欢", ["真的，我真的很 really 喜欢"]),
        ("**https://a.cn** https://a.cn**重要**", ["https://a.cn https://a.cn重要"]),
        (r"你好呀\n吃了吗？\n\nFine.\nThanks", ["你好呀\n吃了吗？", "Fine.", "Thanks"]),
        ('给你：\n{\n  "a": 1\n}', ['给你：\n{\n  "a": 1\n}']),
        ("一\n\n---\n\n> 二", ["一", "二"]),
    ],
)
def test_markdown_is_never_raw(markdown, bubbles):
    assert split(markdown) == bubbles


def test_a_long_paragraph_breaks_between_sentences_but_not_inside_quotes():
    first, second = (
        "昨天那家店我去了，排队排了整整两个小时才吃上。",
        "老板说“下次早点来。别赶饭点”我就记住了。",
    )
    third = "味道确实不错，下回可以一起去，不过得提前订位子。"
    assert split(first + second + third) == [first, second, third]


@seeded
@given(st.text("你好猫。！？，“”（）\n ab1", max_size=300))
def test_plain_text_loses_nothing(text):
    bubbles = split(text)
    assert len(bubbles) <= 3
    assert all(bubble.strip() for bubble in bubbles)
    assert "".join("".join(bubbles).split()) == "".join(text.split())


@seeded
@given(st.text("猫狗*_`~#>|-[]()\n ", max_size=200))
def test_no_markup_swallows_words(text):
    def words(found):
        return [character for character in found if character in "猫狗"]

    assert words("".join(split(text))) == words(text)


@seeded
@given(st.text("字。\n ", max_size=40), st.integers(1, 200))
def test_pages_fit_and_lose_nothing(piece, times):
    found = pages(piece * times)
    assert all(len(page) <= 1500 for page in found)
    assert "".join("".join(found).split()) == "".join((piece * times).split())
