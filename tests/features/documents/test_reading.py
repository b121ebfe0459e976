"""From bytes to passages. Other tests go through the child process, which costs time."""

import io

import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from qunyou.chat.types import UserError
from qunyou.features.documents.child import Limits, run_job
from qunyou.features.documents.reading.blocks import Block, Source
from qunyou.features.documents.reading.formats import blocks_of
from qunyou.features.documents.reading.passages import MAX_SIZE, size, split
from tests.features.documents.samples import RULES, saved
from tests.pictures import picture

EQUIPMENT = """借用器材须押学生证，价格如下。
类别 | 器材 | 押金 | 借期 | 备注
望远镜 | 双筒 8x42 | 200 元 | 7 天 | 附背带
望远镜 | 单筒 20-60x | 500 元 | 3 天 | 须由两名以上社员一起借用，雨天不得带出，归还时当面检查镜片
录音 | 指向麦克风 | 300 元 |  | 自备电池
图书 | 鸟类图鉴 | 免押金 | 30 天"""
SHEET = '姓名,房间,备注\n沈知秋,203,"靠窗,朝南"\n罗一鸣,305,\n'


def read(name, data):
    return [*split(blocks_of(Source(io.BytesIO(data), name)))]


def as_bytes(document, **options):
    document.save(file := io.BytesIO(), **options)
    return file.getvalue()


def scan():
    return as_bytes(Image.new("L", (50, 50)), format="PDF")


@pytest.mark.parametrize(
    ("name", "pages"), [("handbook.pdf", [1, 1, 2]), ("handbook.docx", [0] * 3)]
)
def test_headings_pages_and_tables_are_kept(name, pages):
    joining, equipment, outdoors = passages = read(name, saved(name))
    assert [p.heading for p in passages] == [
        f"山雀社手册 > {h}" for h in ("入社", "器材", "野外守则")
    ]
    assert [p.page for p in passages] == pages
    assert "任何一位干事领取申请表" in joining.text
    assert equipment.text == EQUIPMENT
    assert outdoors.text.endswith(
        "Dr. Lin。\n地点 | 集合时间\n东湖湿地 | 周六 6:30\n植物园 | 周日 7:00"
    )


def test_a_pdfs_table_keeps_its_header_on_the_next_page():
    passages = read("long.pdf", saved("long.pdf"))
    assert {p.page for p in passages} == {1, 2}
    assert all(p.text.startswith("学号 | 姓名 | 宿舍\n") for p in passages)
    rows = [row for p in passages for row in p.text.split("\n")[1:]]
    assert rows == [f"{n} | 同学{n} | 梅园 {100 + n}" for n in range(1, 61)]


def test_a_workbook_reads_as_it_is_shown_without_its_hidden_sheet():
    source = Source(io.BytesIO(saved("roster.xlsx")), "roster.xlsx")
    (passage,) = split(blocks_of(source))
    assert passage.heading == "值班表"
    assert "\n一组 | 罗一鸣 | 2026-03-15 | 14:00 | 13800000002 | 1 | 25\n" in passage.text
    assert source.remarks == ["隐藏的工作表“草稿”没有读"]


def test_scanned_pages_among_others_are_named():
    document = pypdfium2.PdfDocument(saved("handbook.pdf"))
    document.import_pages(pypdfium2.PdfDocument(scan()))
    source = Source(io.BytesIO(as_bytes(document)), "mixed.pdf")
    assert len([*split(blocks_of(source))]) == 3
    assert source.remarks == ["有 1 页没有文字，可能是扫描的（第 3 页）"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_text_saved_on_windows_reads_the_same(encoding):
    assert read("a.txt", RULES.decode().replace("\n", "\r\n").encode(encoding)) == read(
        "a.md", RULES
    )


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "姓名;房间;备注\r\n沈知秋;203;靠窗,朝南\r\n;;\r\n罗一鸣;305;\r\n",
        "sep=\t\n姓名\t房间\t备注\n沈知秋\t203\t靠窗,朝南\n罗一鸣\t305\n",
    ],
)
def test_a_csv_reads_the_same_whatever_parts_it(text):
    (passage,) = read("a.csv", text.encode("gbk"))
    assert passage.text == "姓名 | 房间 | 备注\n沈知秋 | 203 | 靠窗,朝南\n罗一鸣 | 305"


def test_each_passage_of_a_long_table_has_the_header_and_not_the_title():
    rows = "".join(f"同学{n},{n}\n" for n in range(300))
    first, *others = read("a.csv", f"宿舍名单,\n姓名,房间\n{rows}".encode())
    assert first.text.startswith("宿舍名单\n姓名 | 房间\n同学0 | 0")
    assert others
    assert all(passage.text.startswith("姓名 | 房间\n同学") for passage in others)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", scan(), "扫描件"),
        ("a.pdf", saved("locked.pdf"), "密码"),
        ("a.docx", saved("locked.docx"), "密码"),
        ("a.doc", saved("old.doc"), "旧的 .doc"),
        ("a.docx", saved("old.doc"), "旧的 .doc"),
        ("a.pdf", saved("handbook.pdf")[:9000], "损坏"),
        ("a.docx", saved("handbook.docx")[:3000], "损坏"),
        ("a.xlsx", b"<html></html>", "改了扩展名"),
        ("a.txt", picture(), "图片"),
        ("a.md", b"", "空的"),
        ("a.csv", b'a,b\n1,"2\n3,4\n', "引号"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(UserError, match=cause):
        read(name, data)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("字a。，？ \n", max_size=30), st.integers(1, 60)), max_size=5))
def test_splitting_loses_nothing_and_bounds_each_passage(paragraphs):
    texts = [text * times for text, times in paragraphs]
    passages = [passage.text for passage in split(map(Block, texts))]
    assert "".join("".join(passages).split()) == "".join("".join(texts).split())
    assert all(size(text) <= 2 * MAX_SIZE for text in passages)


@pytest.mark.parametrize(
    ("limits", "cause"), [(Limits(0.01, 999), "还没有读完"), (Limits(60, 1), "内存")]
)
async def test_the_parser_is_stopped_at_its_limits(limits, cause):
    with pytest.raises(UserError, match=cause):
        await run_job("read", limits, RULES * 2000, file="a.md", most=10**6)
