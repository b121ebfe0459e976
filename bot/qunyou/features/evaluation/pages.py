"""评测: `qunyou eval` from the page."""

from fastapi import APIRouter, Response

from qunyou.features.evaluation.evaluation import Evaluations
from qunyou_webui.page import Nav, Page

router = APIRouter(prefix="/safety/eval")
NAV = Nav("评测", "/webui/safety/eval", order=5, under="/webui/safety")


@router.get("")
async def show(page: Page[Evaluations]) -> Response:
    return page.render("evaluation/eval.html", evaluation=page.service.latest)


@router.post("")
async def start(page: Page[Evaluations]) -> Response:
    page.service.start()
    return page.redirect(NAV.href)
