"""评测: `qunyou eval` from the page."""

from fastapi import APIRouter, Response

from qunyou.features.evaluation.evaluation import Evaluations
from qunyou_webui.page import Nav, Page

router = APIRouter(prefix="/safety/eval")
NAV = Nav("评测", "/webui/safety/eval", order=5, under="/webui/safety")


@router.get("")
async def show(page: Page[Evaluations]) -> Response:
    runs = page.service
    return page.render(
        "evaluation/eval.html", evaluation=runs.latest, running=runs.running, trouble=runs.trouble
    )


@router.post("")
async def start(page: Page[Evaluations]) -> Response:
    page.service.start()
    return page.redirect(NAV.href)
