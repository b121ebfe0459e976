"""`qunyou memory import` and `qunyou memory search`."""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from qunyou.chat.types import Chat, Line, UserError
from qunyou.config.options import DATA, Data, Run
from qunyou.features.memory.hits import Hit, describe
from qunyou.features.memory.importing import Import, is_running, own_accounts
from qunyou.features.memory.log_files import LogFile
from qunyou.features.memory.memory import Memory
from qunyou.features.memory.query import Query, read_mode
from qunyou.features.memory.rows import read_query, read_speaker, rows_of
from qunyou.features.memory.staging import MAX_PROBLEMS
from qunyou.llm.types import ModelError

Log = Annotated[Path, typer.Argument(help="QQ 导出的文本、qq-chat-exporter 的 JSON，或 JSON Lines")]
Where = Annotated[str, typer.Option(help="文件没写会话时：group:群号 或 private:QQ号")]
Only = Annotated[str, typer.Option(help="文件里有几个会话时，导入哪一个（写名字）")]
Account = Annotated[str, typer.Option(help="机器人在记录里的 QQ 号或名字；连接过的号不用写")]
Digest = Annotated[bool, typer.Option("--digest", help="之后用模型整理它们，会产生费用")]


def register(app: typer.Typer, run: Run[Memory]) -> None:
    group = typer.Typer(help="导入和查找长期记忆", no_args_is_help=True)
    app.add_typer(group, name="memory")

    @group.command("import", help="导入聊天记录；重复导入不会多出内容")
    def import_file(
        file: Log,
        chat: Where = "",
        only: Only = "",
        bot: Account = "",
        digest: Digest = False,
        data: Data = DATA,
    ) -> None:
        where, account = Chat.parse(chat) if chat else None, read_speaker(bot)
        run(data, lambda memory: _import(memory, file, where, only, account, digest))

    @group.command(help="像机器人那样查找记忆")
    def search(
        query: Annotated[str, typer.Argument(help="要找的内容")] = "",
        chat: Annotated[str, typer.Option(help="group:群号 或 private:QQ号")] = "",
        mode: Annotated[str, typer.Option(help="search、time、episode、aggregate 或 hybrid")] = "",
        batch: Annotated[Path | None, typer.Option(help="每行一个 {chat, query, limit}")] = None,
        data: Data = DATA,
    ) -> None:
        if bool(batch) == bool(chat):
            raise UserError("请写 --chat 会话 和要找的内容，或者只写 --batch 文件")
        if batch:
            run(data, lambda memory: _search_batch(memory, batch))
        else:
            run(data, lambda memory: _search(memory, Chat.parse(chat), query, mode))


async def _import(
    memory: Memory, path: Path, chat: Chat | None, title: str, account: str, digest: bool
) -> None:
    from rich.console import Console
    from rich.progress import Progress

    config, selves = memory.config, (own_accounts(memory.store) | {account}) - {""}
    file = LogFile.at(path, selves)
    if sys.stdin.isatty():
        if len(file.titles) > 1 and not title:
            title = typer.prompt(f"文件里有：{'、'.join(file.titles)}。导入哪一个").strip()
        if file.lacks_chat and not chat:
            chat = Chat.parse(typer.prompt("这是哪个会话的记录（group:群号 或 private:QQ号）"))
    log = file.lines(config.settings.zone, chat, title)
    job = Import(
        config,
        memory.store,
        export=file.is_export,
        selves=selves,
        alone=lambda: not is_running(config),
    )
    console, result = Console(stderr=True), job.result
    with Progress(console=console, disable=not console.is_terminal) as bars:
        bar = bars.add_task("导入", total=None)
        await job.run(log, lambda now: bars.update(bar, completed=now.done, total=now.total))
        # A running bot makes them itself, and they would be paid for twice.
        if memory.has_vectors and not is_running(memory.config):
            embedding = bars.add_task("向量", total=result.added or None)
            try:
                await memory.vectors.catch_up(progress=lambda n: bars.advance(embedding, n))
            except ModelError as error:
                typer.echo(f"向量还没做完，机器人运行时会接着做：{error}", err=True)
    typer.echo(str(result))
    await _offer_digest(memory, result.chats, digest)
    complain(path, result.problems, result.bad)


async def _offer_digest(memory: Memory, chats: set[Chat], wanted: bool) -> None:
    """`--digest` answers the question beforehand. With nobody to ask, the answer is no."""
    for estimate in await memory.undigested.estimates():
        if estimate.chat not in chats or not (wanted or memory.can_digest):
            continue
        typer.echo(f"{estimate.chat}：{estimate}", err=True)
        if not memory.digests(estimate.chat):
            continue
        if wanted or (sys.stdin.isatty() and typer.confirm("要整理吗", err=True)):
            await memory.undigested.release(estimate.chat)
            typer.echo("机器人运行时会在后台整理，费用计入每日额度", err=True)
        else:
            typer.echo("不整理也能搜到原话。以后想整理，请到记忆页，或者加上 --digest", err=True)


async def _search(memory: Memory, chat: Chat, text: str, mode: str) -> None:
    if not memory.store.chats.get(chat):
        raise UserError(f"没有 {chat} 这个会话的记录")
    recalled = await memory.recall(chat, Query(text, read_mode(mode)))
    now = datetime.now(memory.config.settings.zone)
    hits = [describe(hit, recalled, now) for hit in recalled.hits] or ["没有找到相关的记忆"]
    typer.echo("\n".join([*recalled.remarks, *hits]))


async def _search_batch(memory: Memory, file: Path) -> None:
    """Each question gets a line, a bad one too, so that the two files stay aligned."""
    problems = []
    for number, row in rows_of(file):
        answer: dict[str, object] = {"hits": []}
        try:
            chat, query = read_query(row)
        except UserError as error:
            answer["error"] = str(error)
            problems.append(f"第 {number} 行：{error}")
        else:
            try:
                recalled = await memory.recall(chat, query)
                answer["hits"] = [_as_json(hit, recalled.marks) for hit in recalled.hits]
            except UserError as error:
                answer["error"] = str(error)
        typer.echo(json.dumps(answer, ensure_ascii=False).encode())
    complain(file, problems, len(problems))


def _as_json(hit: Hit, marks: dict[int, str]) -> dict[str, str]:
    item = hit.item
    id_ = item.alias if isinstance(item, Line) else f"{item.kind}:{item.id}"
    return {"id": id_, "text": item.text} | ({"mark": marks[item.id]} if item.id in marks else {})


def complain(file: Path, problems: list[str], count: int) -> None:
    if problems:
        shown = [*problems[:MAX_PROBLEMS], *["……"] * (count > MAX_PROBLEMS)]
        raise UserError("\n".join([f"{file.name} 有 {count} 处没能读取：", *shown]))
