"""`qunyou docs`: add, list, remove and search."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from qunyou.agent.importing import Report, Upload
from qunyou.agent.trash import KEPT
from qunyou.chat.types import Chat, UserError
from qunyou.config.options import DATA, Data, Run
from qunyou.features.documents.documents import Documents
from qunyou.features.documents.editing import whom
from qunyou.features.documents.library import EVERYONE, Audience
from qunyou.features.documents.quoting import source_of
from qunyou.features.documents.ranking import Hit
from qunyou.features.memory.cli import complain
from qunyou.features.memory.rows import read_query, rows_of

LIMIT, MAX_LIMIT = 5, 100
PROGRESS_STEP = 0.1

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Markdown、文本、PDF、DOCX、XLSX 或 CSV")
]
Chats = Annotated[
    list[str] | None, typer.Option("--chat", help="group:群号 或 private:QQ号，可以写几次")
]


def register(app: typer.Typer, run: Run[Documents]) -> None:
    group = typer.Typer(help="添加和查找机器人回答时用的资料", no_args_is_help=True)
    app.add_typer(group, name="docs")

    @group.command(help="添加资料；同名的会被更新。不写 --chat 就给所有会话用")
    def add(files: Files, chat: Chats = None, data: Data = DATA) -> None:
        chats = _audience(chat) or EVERYONE
        run(data, lambda documents: _add(documents, files, chats))

    @group.command("list", help="列出资料")
    def list_all(data: Data = DATA) -> None:
        run(data, _list)

    @group.command(help="删除一份资料")
    def remove(
        name: Annotated[str, typer.Argument(help="资料的名称")],
        chat: Chats = None,
        data: Data = DATA,
    ) -> None:
        run(data, lambda documents: _remove(documents, name, _audience(chat)))

    @group.command(help="像机器人那样查资料")
    def search(
        query: Annotated[str, typer.Argument(help="要找的内容")] = "",
        chat: Annotated[str, typer.Option(help="只查这个会话能用的资料")] = "",
        batch: Annotated[Path | None, typer.Option(help="每行一个 {chat, query, limit}")] = None,
        data: Data = DATA,
    ) -> None:
        if bool(batch) == bool(query) or (batch and chat):
            raise UserError("请写要找的内容，或者只写 --batch 文件")
        if batch:
            run(data, lambda documents: _search_batch(documents, batch))
        else:
            run(data, lambda documents: _search(documents, chat, query))


def _audience(keys: list[str] | None) -> Audience:
    return tuple(sorted({Chat.parse(key).key for key in keys or ()}))


async def _add(documents: Documents, files: list[Path], chats: Audience) -> None:
    fresh: set[str] = set()
    causes = []
    for file in files:
        try:
            report = await _add_one(documents, file, chats, fresh)
            typer.echo("\n  ".join(report.lines))
        except UserError as error:
            causes.append(str(error) if file.name in str(error) else f"{file.name}：{error}")
    if strangers := [
        key for key in chats if chats != EVERYONE and not documents.knows(Chat.parse(key))
    ]:
        typer.echo(f"注意：还没见过 {'、'.join(strangers)} 这个会话，请核对号码", err=True)
    await documents.indexer.wake()
    if causes:
        raise UserError("\n".join(causes))


async def _add_one(documents: Documents, file: Path, chats: Audience, fresh: set[str]) -> Report:
    shown = 0.0

    def progress(done: float) -> None:
        nonlocal shown
        if shown + PROGRESS_STEP <= done < 1:
            shown = done
            typer.echo(f"{file.name}：{done:.0%}", err=True)

    if file.is_dir():
        raise UserError("这是文件夹，请写里面的文件")
    editor = documents.editor
    queued = await editor.add(Upload.at(file), chats, fresh)
    if isinstance(queued, Report):
        fresh.update(d.key for d in editor.named(file.stem) if d.chats == chats)
        return queued
    try:
        report = await editor.report(queued, None, progress)
    except asyncio.CancelledError:
        await documents.indexer.drop(queued.document)
        raise
    fresh.add(queued.document.key)
    others = [d for d in editor.named(queued.document.name) if d.key != queued.document.key]
    report.lines += [f"另有一份同名的用于{whom(other.chats)}，它没有变" for other in others]
    return report


async def _list(documents: Documents) -> None:
    for document in documents.library.all("ready"):
        typer.echo(f"{document.name}\t{document.passages} 段\t{whom(document.chats)}")
    for document in documents.library.all("waiting", "failed"):
        state = document.remark or "还没有整理完，机器人运行时会接着做"
        typer.echo(f"{document.file}：{state}", err=True)
    if not documents.library.all("ready", "waiting"):
        typer.echo("还没有资料", err=True)


async def _remove(documents: Documents, name: str, chats: Audience) -> None:
    named = documents.editor.named(name) or documents.editor.named(Path(name).stem)
    fitting = [d for d in named if d.chats == (chats or EVERYONE)] or ([] if chats else named)
    if not named:
        raise UserError(f"没有叫 {name} 的资料，docs list 会列出所有的")
    if len(fitting) != 1:
        uses = "；".join(whom(document.chats) for document in named)
        raise UserError(
            f"叫 {name} 的资料用于：{uses}。请用 --chat 写明是哪一份，或者在“资料”页删除"
        )
    await documents.editor.remove(fitting[0].key)
    typer.echo(f"已删除资料 {fitting[0].name}（用于{whom(fitting[0].chats)}），{KEPT}")
    await documents.indexer.wake()


async def _search(documents: Documents, chat: str, query: str) -> None:
    hits = await documents.search(Chat.parse(chat) if chat else None, query, LIMIT)
    typer.echo("\n\n".join(f"{source_of(hit)}\n{hit.passage.text}" for hit in hits) or "没有找到")


async def _search_batch(documents: Documents, file: Path) -> None:
    """Each question gets a line, a bad one too, so that the two files stay aligned."""
    problems = []
    for number, row in rows_of(file):
        answer: dict[str, object] = {"hits": []}
        try:
            chat, query = read_query(row)
            hits = await documents.search(chat, query.text, min(query.limit or LIMIT, MAX_LIMIT))
            answer["hits"] = [*map(_as_json, hits)]
        except UserError as error:
            answer["error"] = str(error)
            problems.append(f"第 {number} 行：{error}")
        typer.echo(json.dumps(answer, ensure_ascii=False).encode())
    complain(file, problems, len(problems))


def _as_json(hit: Hit) -> dict[str, str]:
    return {"document": hit.document.name, "text": hit.passage.shown}
