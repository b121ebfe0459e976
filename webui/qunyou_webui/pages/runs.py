"""运行记录: why the bot spoke or kept quiet, step by step."""

from collections.abc import Iterable

from fastapi import APIRouter, HTTPException, Response

from qunyou.agent.gate import DROPPED, NOT_CALLED, TAKEN_UP
from qunyou.chat.types import Line
from qunyou.store.runs import Run
from qunyou_webui.page import Id, Nav, Page, Visit

router = APIRouter(prefix="/runs")
NAV = Nav("运行记录", "/webui/runs", "pulse", 13)
PAGE_SIZE = 40


@router.get("")
async def show_runs(page: Page, outcome: str = "", before: float | None = None) -> Response:
    chat = page.chat()
    found = await page.runtime.store.runs.page(PAGE_SIZE + 1, chat, outcome, before)
    runs = found[:PAGE_SIZE]
    return page.render(
        "runs/list.html",
        chat=chat,
        runs=runs,
        lines=page.runtime.store.lines.get(run.triggers[-1] for run in runs if run.triggers),
        before=runs[-1].time if found[PAGE_SIZE:] else None,
    )


@router.get("/why/{line_id}")
async def explain_line(page: Page, line_id: Id) -> Response:
    store = page.runtime.store
    await store.database.flush()  # A verdict that has just changed may still wait to be written.
    if not (line := store.lines.get([line_id]).get(line_id)):
        raise HTTPException(404)
    runtime = page.runtime
    state, rules = runtime.agent.state(line.chat), page.config.settings.of(line.chat)
    under_way = [*state.turn.triggers, *state.turn.added] if state.turn else []
    taken = {*(t.line.id for t in under_way), *(state.trace.run.triggers if state.trace else ())}
    waiting = any(trigger.line.id == line.id for trigger in (*state.asked, *state.doubts))
    if state.trace and line.id in taken:
        run: Run | None = state.trace.run
    elif waiting:
        run = None
    else:
        run = await store.runs.get(line.run_id) if line.run_id else None
    earlier = await store.lines.page(line.chat, 5, line.position)
    lines = lines_of(page, [run] if run else [])
    since = line.time - rules.follow_up_window
    spoke = [x.time for x in earlier if x.bot and not x.hidden and x.time > since]
    return page.render(
        "runs/why.html",
        line=line,
        earlier=earlier,
        run=run,
        lines=lines,
        obstacle=runtime.silence.why(line.chat),
        rules=rules,
        waiting=waiting,
        working=bool(state.worker),
        uncalled=line.verdict == NOT_CALLED,
        dropped=line.verdict.startswith(TAKEN_UP) and not line.bot,
        interrupted=DROPPED in line.verdict,
        restarted=bool(spoke) and spoke[0] < runtime.started <= line.time,
    )


@router.get("/{run_id}")
async def show_run(page: Page, run_id: Id) -> Response:
    if not (run := await page.runtime.store.runs.get(run_id)):
        cause = "找不到这次运行：它还没有结束，或者太旧，已经被清理了"
        return page.render("error.html", 404, cause=cause)
    return page.render("runs/run.html", run=run, lines=lines_of(page, [run]))


def lines_of(page: Visit, runs: Iterable[Run]) -> dict[int, Line]:
    """Every line that the traces refer to, unless it has been forgotten."""
    ids: set[int] = set()
    for run in runs:
        ids.update(run.triggers)
        for event in run.events:
            ids.update(event.get("lines", ()))
            ids.update(n for piece in event.get("pieces", ()) for n in piece.get("lines", ()))
    return page.runtime.store.lines.get(ids)
