import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qunyou.chat.types import UserError
from qunyou.config.environment import Environment
from qunyou.config.providers import base_url, catalog_of, read_providers

FILE = """\
甲:
  provider_name: 主力
  url: https://a.example
  api_key:
  - {name: one, key: k1}
  - {name: two, key: 22}
  models:
  - {model: plain, type: [chat, tool]}
  - {model: vendor/id, name: named, type: ATRI-Vision, api_key: two}
  - {model: literal, type: general, api_key: own, pricing: null}
  - {model: voice, type: atri-tts}
deep:
  provider_type: deepseek
  api_key: {name: only, key: k3}
  models: [{model: flash, api_key: '*'}]
google:
  provider_type: gemini
  url: https://ignored.example
  api_key: k4
  models: [gemini]
vectors:
  provider_type: embedding
  url: http://127.0.0.1:9/v1/embeddings
  models: [{model: bge}]
siliconflow:
  url: https://api.siliconflow.cn/v1
  api_key: ''
  models: [{model: stub, type: chat}]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **env):
        (path := tmp_path / "provider.yml").write_bytes(text.encode(encoding))
        return catalog_of(*read_providers(path), Environment(**env))

    return load


def test_every_generation_loads(load):
    catalog = load(FILE)
    assert {name: (m.url, m.keys, set(m.types)) for name, m in catalog.models.items()} == {
        "plain": ("https://a.example/v1", ("k1", "22"), {"chat", "tool"}),
        "named": ("https://a.example/v1", ("22",), {"image"}),
        "literal": ("https://a.example/v1", ("own",), {"general"}),
        "voice": ("https://a.example/v1", ("k1", "22"), {"tts"}),
        "flash": ("https://api.deepseek.com/v1", ("k3",), {"chat"}),
        "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", ("k4",), {"chat"}),
        "bge": ("http://127.0.0.1:9/v1", (), {"embedding"}),
    }
    assert not catalog.problems
    assert "voice" in catalog.notes[0] and "还没有填密钥" in catalog.notes[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_files_saved_on_windows_read_the_same(load, encoding):
    assert load(FILE.replace("\n", "\r\n"), encoding) == load(FILE)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("  url: h\n  models:\n  - model: m\n    temperature: 热", "第 33 行.*应该是数字"),
        ("  url: ftp://h\n  models: [m]", "第 29 行.*接口地址"),
        ("  url: h\n  api_key: sk-秘密 x\n  models: [m]", "第 29 行.*密钥里有"),
        ("  url：h", "第 29 行.*全角"),
        ("  url: h\n  model: m", "第 29 行.*models"),
        ("  url: h\n  models:\n  - model:m", "第 32 行.*加一个空格"),
        ("  url: h\n  models: [m，n]", "第 31 行.*只能写一个"),
    ],
)
def test_a_bad_provider_is_named_with_its_line_and_the_others_load(load, lines, cause):
    catalog = load(f"{FILE}bad:\n{lines}\n")
    assert re.search(cause, catalog.problems["bad"]) and "秘密" not in catalog.problems["bad"]
    assert catalog.models == load(FILE).models


def test_what_looks_like_a_number_stays_as_typed(load):
    (model,) = load(
        "a: {url: h, api_key: [0123, 1_0], models: [{model: 3.10, type: [chat，image]}]}"
    ).models.values()
    assert (model.name, model.keys, model.types) == ("3.10", ("0123", "1_0"), {"chat", "image"})


def test_a_pasted_provider_never_hides_the_one_it_was_copied_from(load):
    with pytest.raises(UserError, match=r"第 2 行.*两次"):
        load("a: {url: h, models: [m]}\na: {url: h, models: [n]}")
    merged = load("a: &a {url: h, models: [m]}\nb: {<<: *a, models: [“n”]}")
    assert list(merged.models) == ["m", "n"]


def test_aliases_that_multiply_are_refused(load):
    levels = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
    with pytest.raises(UserError, match="太大"):
        load(f"a0: &a0 [x]\n{levels}p: {{url: h, models: [{{model: m, data: {{x: *a30}}}}]}}")


def test_three_variables_stand_in_for_the_file(load):
    model = load("", base_url="h.example/", model="m", api_key=" Bearer k ").models["m"]
    assert (model.url, model.keys) == ("https://h.example/v1", ("k",))
    assert "QUNYOU_MODEL" in load("", base_url="h.example").problems[""]


def test_addresses_as_people_type_them():
    for typed, base in {
        " https://h.example/api/v3/chat/completions/ ": "https://h.example/api/v3",
        "ＨＴＴＰＳ：／／H。example": "https://h.example/v1",
        "127.0.0.1:11434": "http://127.0.0.1:11434/v1",
        "https://h.example/api/paas/v4/": "https://h.example/api/paas/v4",
    }.items():
        assert base_url(typed) == base


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["http://", "h", ".", ":", "9", "/", "[", "@", " ", "v1"])))
def test_any_address_is_settled_or_refused_by_name(pieces):
    try:
        base = base_url("".join(pieces))
    except UserError as error:
        assert "地址" in str(error)
    else:
        assert base_url(base) == base


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1", "第 2 行.*Tab"),
        ("a:\n\xa0\xa0b: 1", "第 2 行.*不换行空格"),
        ("```yaml\na: 1\n```", "去掉.*```"),
        ("a:\n  b:1\n  c: 2", "冒号后面要有空格"),
        ("a:\n    b: 1\n  c: 2", "第 3 行.*缩进"),
        ("a: *sk-secret", "开头的值请加引号$"),
        ('a: "sk-secret\nb: 1', "引号或括号不成对"),
    ],
)
def test_broken_yaml_is_explained_without_quoting_it(load, text, cause):
    with pytest.raises(UserError, match=cause) as raised:
        load(text)
    assert "secret" not in str(raised.value)
