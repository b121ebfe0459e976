"""评测: `qunyou eval` from the page. The latest one is kept until a restart."""

import asyncio
from typing import NamedTuple

from fastapi import APIRouter, Response

from qunyou.chat.errors import UserError
from qunyou.services.evaluation import Evaluation
from qunyou_webui.page import Nav, Page, Visit

router = APIRouter(prefix="/safety/eval")
NAV = Nav("评测", "/webui/safety/eval", order=5, under="/webui/safety")


class Latest(NamedTuple):
    evaluation: Evaluation
    task: asyncio.Task[str]
    """Ends with why it stopped early, if it did."""


def latest(page: Visit) -> Latest | None:
    return getattr(page.request.app.state, "evaluation", None)


@router.get("")
async def show(page: Page) -> Response:
    evaluation, task = latest(page) or (None, None)
    running, trouble = bool(task and not task.done()), ""
    if task and task.done():
        trouble = "评测出错了，原因在日志里" if task.exception() else task.result()
    return page.render("safety/eval.html", evaluation=evaluation, running=running, trouble=trouble)


@router.post("")
async def start(page: Page) -> Response:
    if (last := latest(page)) and not last.task.done():
        raise UserError("上一次评测还没有做完")
    evaluation = Evaluation(page.runtime)
    task = page.runtime.jobs.start(_run(evaluation))
    page.request.app.state.evaluation = Latest(evaluation, task)
    return page.redirect("/webui/safety/eval")


async def _run(evaluation: Evaluation) -> str:
    try:
        await evaluation.run()
    except UserError as error:
        return str(error)
    return ""
