"""Import cards, presets, Profiles and books, each recognised by its content."""

import asyncio
import base64
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from qunyou.agent.importing import Report, Upload
from qunyou.chat.types import UserError
from qunyou.config.files import decode, parse_json, write_file
from qunyou.config.names import safe_name
from qunyou.features.lore.lore import card_book
from qunyou.features.tavern import findings
from qunyou.features.tavern.containers import MAX_FILE_BYTES, check_size, picture_in, unpack
from qunyou.features.tavern.preset_order import completed
from qunyou.features.tavern.tavern import Tavern
from qunyou.prompt.card import Card
from qunyou.prompt.document import Document, Extensions, fold
from qunyou.prompt.preset import Preset
from qunyou.prompt.profile import KIND, Profile

MAX_NESTING = 60
KINDS = "角色卡、预设、Agent Profile、世界书或技能"
OTHER_TAVERN_FILES = {
    "findregex": "单独的正则脚本，请在酒馆里把它绑定到预设或角色卡后再导出",
    "storystring": "文本补全的上下文模板，这里只支持对话补全（Chat Completion）预设",
    "inputsequence": "文本补全的指令模板，这里只支持对话补全（Chat Completion）预设",
    "reppen": "文本补全的预设，这里只支持对话补全（Chat Completion）预设",
}


async def import_upload(tavern: Tavern, upload: Upload) -> Report:
    """On `UserError` nothing has changed."""
    file, data, use = PureWindowsPath(upload.name), upload.data, upload.use
    check_size(len(data), MAX_FILE_BYTES, f"{file.name} ")
    raw = await asyncio.to_thread(_parse, file.name, data)
    name = safe_name(file.stem)
    match document := await asyncio.to_thread(_recognise, tavern, raw, file.name):
        case Card():
            picture = await asyncio.to_thread(picture_in, data, file.name)
            report = await _add_card(tavern, name, document, picture)
        case Preset():
            report = _add_preset(tavern, name, document)
        case Profile():
            report = Report()
            _put(tavern, report, "profile", document.id or name, document)
            report.lines += findings.of_profile(document)
        case _:
            report = Report(await tavern.lore.add_book(file.stem, raw))
            if use:
                tavern.lore.bind(file.stem)
    if use:
        tavern.config.update(dict(report.choices))
        report.lines.append("已设为所有会话的默认")
    return report


def _parse(name: str, data: bytes) -> Any:
    text = decode(unpack(data, name) or data, name).strip()
    if not text.startswith(("{", "[", "｛", "```", "//")):
        raise UserError(
            f"{name} 不是{KINDS}："
            + ("内容不是 JSON（第一个字符应该是 {）" if text else "文件是空的")
        )
    level = [raw := parse_json(text, name)]
    for _ in range(MAX_NESTING):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise UserError(f"{name} 嵌套得太深，最多 {MAX_NESTING} 层")
    return raw


def _recognise(tavern: Tavern, raw: Any, name: str) -> Document | None:
    """None means a book."""
    top = {fold(key): value for key, value in raw.items()} if isinstance(raw, dict) else {}
    if fold(top.get("spec")).startswith("characard"):
        card = Card.read(raw, name)
        if not (card.name or card.description or card.first_mes):
            raise UserError(f"{name} 是一张空的角色卡：没有名字、描述和开场白")
        return card
    if fold(top.get("kind")) == fold(KIND):
        return Profile.read(raw, name)
    if "prompts" in top and ("promptorder" in top or _has_identifiers(top["prompts"])):
        return Preset.read(raw, name)
    if tavern.lore.recognise(raw):
        return None
    if "charname" in top or ("name" in top and top.keys() & {"firstmes", "personality"}):
        return Card.read(raw, name)
    if isinstance(top.get("data"), dict) and "first_mes" in top["data"]:
        return Card.read(raw | {"spec": "chara_card_v2"}, name)
    other = next((what for key, what in OTHER_TAVERN_FILES.items() if key in top), None)
    raise UserError(f"{name} 是{other}" if other else f"{name} 是 JSON，但不是{KINDS}")


def _has_identifiers(prompts: Any) -> bool:
    return isinstance(prompts, list) and any(
        isinstance(prompt, dict) and "identifier" in prompt for prompt in prompts
    )


async def _add_card(tavern: Tavern, name: str, card: Card, picture: bytes | None) -> Report:
    if book := card.book:
        tavern.lore.check_book(f"{name} 里的世界书", book)
    profiles, report = _profiles_in(card.extensions, name), Report()
    name = _put(tavern, report, "card", name, card)
    if picture:
        write_file(tavern.personas.cards.picture(name), picture)
    report.lines += findings.of_card(card)
    if book:
        report.lines += await tavern.lore.add_book(card_book(name), book)
    elif (world := card.extensions.world) and not tavern.lore.files.find(world):
        report.lines.append(f"它关联了世界书“{world}”，但文件里没有，请另行导入")
    _add_embedded(tavern, report, card.extensions, profiles, name)
    return report


def _add_preset(tavern: Tavern, name: str, preset: Preset) -> Report:
    preset, added = completed(preset)
    profiles, report = _profiles_in(preset.extensions, name), Report()
    name = _put(tavern, report, "preset", name, preset)
    if added:
        report.lines.append(f"补上了缺少的位置：{'、'.join(added)}")
    report.lines += findings.of_preset(preset)
    _add_embedded(tavern, report, preset.extensions, profiles, name)
    return report


def _put(tavern: Tavern, report: Report, kind: str, name: str, document: Document) -> str:
    folder = tavern.personas.folders[kind]
    known = folder.find(name)
    if known and folder.holds(known, document):
        name, outcome = known, "已经有了，内容相同"
    else:
        kept = "，旧文件存为 .bak" if known and folder.is_owned(known) else ""
        name = folder.put(name, document, backup=True)
        outcome = f"已替换同名的{kept}" if known else "已导入"
    report.lines.append(f"{folder.title} {name}：{outcome}")
    report.choices.setdefault(kind, name)
    return name


def _profiles_in(extensions: Extensions, name: str) -> list[Profile]:
    listed = extensions.tauritavern and extensions.tauritavern.agent_profiles
    items = listed.items if listed else ()
    return [Profile.read(item.get("profile", item), f"{name} 里的 Profile") for item in items]


def _add_embedded(
    tavern: Tavern, report: Report, extensions: Extensions, profiles: list[Profile], carrier: str
) -> None:
    """What a file merely carries never replaces something different of the same name."""
    folder = tavern.personas.profiles
    for profile in profiles:
        name = profile.id or carrier
        if folder.find(name) and not folder.holds(name, profile):
            name = f"{name[:28]}-{carrier}"
        _put(tavern, report, "profile", name, profile)
        report.lines += findings.of_profile(profile)
    report.lines += _add_skills(tavern, extensions)


def _add_skills(tavern: Tavern, extensions: Extensions) -> Iterator[str]:
    listed = extensions.tauritavern and extensions.tauritavern.skills
    for item in listed.items if listed else ():
        try:
            content = _skill_content(item)
            if isinstance(content, bytes):
                yield f"技能 {tavern.skills.import_data('skill.zip', content)}：已导入"
            else:
                yield f"技能 {tavern.skills.import_files(content)}：已导入"
        except UserError as error:
            yield f"有一个内嵌的技能没有导入：{error}"


def _skill_content(item: dict[str, Any]) -> bytes | dict[str, bytes]:
    """An archive, or files by their paths."""
    try:
        if "contentBase64" in item:
            return base64.b64decode(item["contentBase64"])
        return {
            str(file["path"]): base64.b64decode(file["content"])
            if file.get("encoding") == "base64"
            else file["content"].encode()
            for file in item["files"]
        }
    except (KeyError, TypeError, AttributeError, ValueError):
        raise UserError("它的格式不认识，或者数据已损坏") from None
