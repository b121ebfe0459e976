"""日报: each group's time and last report, and a preview."""

from zlib import crc32

from fastapi import APIRouter, HTTPException, Response

from qunyou.chat.types import Chat, UserError
from qunyou.features.report import Reports
from qunyou_webui.forms import save_settings, settings_form
from qunyou_webui.page import Nav, Page, Visit, switched_on, url

router = APIRouter(prefix="/report")
NAV = Nav("日报", "/webui/report", "clock", 42, in_use=switched_on("daily_report"))
KEYS = ("daily_report", "report_least_lines", "report_commands_per_day")


@router.get("")
async def show(page: Page[Reports]) -> Response:
    groups = [chat for chat in page.served() if chat.is_group and not chat.is_simulated]
    chat, report = page.chat() or next(iter(groups), None), page.service.on_request.previewed
    report = report if report and report.span.chat == chat else None
    page.service.daily.follow()
    return page.render(
        "report/report.html",
        chat=chat,
        groups=groups,
        form=settings_form(page, KEYS, chat),
        report=report,
        version=report and crc32(report.picture or b""),
    )


@router.post("/settings")
async def save(page: Page[Reports]) -> Response:
    chat = _group(page)
    try:
        save_settings(page, settings_form(page, KEYS, chat), chat)
    except UserError as error:
        return await show(page.reject(error))
    return page.redirect(url(NAV.href, chat=chat), "已保存")


@router.post("/preview")
async def preview(page: Page[Reports]) -> Response:
    await page.service.on_request.preview(chat := _group(page), page.text("when"))
    return page.redirect(url(NAV.href, chat=chat), "预览做好了，没有发到群里")


@router.get("/picture")
async def picture(page: Page[Reports]) -> Response:
    if not (report := page.service.on_request.previewed) or not report.picture:
        raise HTTPException(404)
    return Response(report.picture, media_type="image/png")


def _group(page: Visit[Reports]) -> Chat:
    if not (chat := page.chat()):
        raise UserError("请先选一个群")
    return chat
