"""Import cards, presets, Profiles and books, each recognised by its content."""

import asyncio
import base64
import io
import zipfile
from pathlib import PureWindowsPath
from typing import Any

from qunyou.agent.belongings import NAME_TAKEN, Character
from qunyou.agent.importing import Report, Upload, Way
from qunyou.chat.types import UserError
from qunyou.config.files import decode, parse_json
from qunyou.config.names import safe_name
from qunyou.features.lore.importing import import_book
from qunyou.features.skills.importing import DiffersError, import_skill, read_skill
from qunyou.features.tavern import findings
from qunyou.features.tavern.containers import MAX_FILE_BYTES, check_size, picture_in, unpack
from qunyou.features.tavern.preset_order import completed
from qunyou.features.tavern.tavern import Tavern
from qunyou.features.tavern.updating import store
from qunyou.prompt.card import Card
from qunyou.prompt.document import Document, Extensions, fold
from qunyou.prompt.preset import Preset
from qunyou.prompt.profile import KIND, Profile

MAX_NESTING = 60
LEFT_OUT = "已经删掉了，这次没有放回。还想要的话，从回收站找回，或者把文件改个名再导入"
KINDS = "角色卡、预设、Agent Profile、世界书或技能"
OTHER_TAVERN_FILES = {
    "findregex": "单独的正则脚本，请在酒馆里把它绑定到预设或角色卡后再导出",
    "storystring": "文本补全的上下文模板，这里只支持对话补全（Chat Completion）预设",
    "inputsequence": "文本补全的指令模板，这里只支持对话补全（Chat Completion）预设",
    "reppen": "文本补全的预设，这里只支持对话补全（Chat Completion）预设",
}


async def import_upload(tavern: Tavern, upload: Upload) -> Report:
    """On `UserError` nothing has changed."""
    file, data = PureWindowsPath(upload.name), upload.data
    check_size(len(data), MAX_FILE_BYTES, f"{file.name} ")
    raw = await asyncio.to_thread(_parse, file.name, data)
    name = safe_name(file.stem)
    match document := await asyncio.to_thread(_recognise, tavern, raw, file.name):
        case Card():
            report = await _add_card(tavern, upload, name, document)
        case Preset():
            report = await _add_preset(tavern, upload, name, document)
        case Profile():
            report = await _add_profile(tavern, upload, document.id or name, document)
        case _:
            report = await import_book(tavern.lore, upload, raw)
    if upload.use:
        tavern.config.update(dict(report.choices))
        report.lines.append("已设为所有会话的默认")
    return report


async def take_character(tavern: Tavern, old: Character, dry: bool) -> bool:
    card, cards = Card.read(old.card, old.name), tavern.personas.cards
    if known := cards.find(old.name):
        if cards.get(known).export() != card.export():
            raise UserError(NAME_TAKEN)
        return False
    if not dry:
        await store(tavern, Upload(old.name, b""), "card", old.name, card)
    return True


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


async def _add_card(tavern: Tavern, upload: Upload, name: str, card: Card) -> Report:
    if book := card.book:
        tavern.lore.check_book(f"{name} 里的世界书", book)
    profiles = _profiles_in(card.extensions, name)
    picture = await asyncio.to_thread(picture_in, upload.data, upload.name)
    report, earlier = await store(tavern, upload, "card", name, card, picture)
    if not report.ways:
        report.lines += findings.of_card(card)
        if not book and (world := card.extensions.world) and not tavern.lore.files.find(world):
            report.lines.append(f"它关联了世界书“{world}”，但文件里没有，请另行导入")
        await _add_embedded(tavern, upload, report, card.extensions, profiles, earlier)
    return report


async def _add_preset(tavern: Tavern, upload: Upload, name: str, preset: Preset) -> Report:
    preset, added = completed(preset)
    profiles = _profiles_in(preset.extensions, name)
    report, earlier = await store(tavern, upload, "preset", name, preset)
    if not report.ways:
        report.lines += [f"补上了缺少的位置：{'、'.join(added)}"] if added else []
        report.lines += findings.of_preset(preset)
        await _add_embedded(tavern, upload, report, preset.extensions, profiles, earlier)
    return report


async def _add_profile(tavern: Tavern, upload: Upload, name: str, profile: Profile) -> Report:
    report, _ = await store(tavern, upload, "profile", safe_name(name), profile)
    report.lines += () if report.ways else findings.of_profile(profile)
    return report


def _profiles_in(extensions: Extensions, name: str) -> list[Profile]:
    listed = extensions.tauritavern and extensions.tauritavern.agent_profiles
    items = listed.items if listed else ()
    return [Profile.read(item.get("profile", item), f"{name} 里的 Profile") for item in items]


async def _add_embedded(
    tavern: Tavern,
    upload: Upload,
    report: Report,
    extensions: Extensions,
    profiles: list[Profile],
    earlier: Document | None,
) -> None:
    """What a file merely carries never replaces something else of the same name.

    What its `earlier` version carried too, and is missing now, the owner has deleted.
    """
    (carrier,) = report.choices.values()
    card = report.choices.get("card", "")
    before = earlier.extensions if isinstance(earlier, Card | Preset) else Extensions()
    folder, seen = tavern.personas.profiles, [old.export() for old in _profiles_in(before, carrier)]
    for profile in profiles:
        name = profile.id or carrier
        if folder.find(name) and not tavern.came_as("profile", name, profile):
            name = f"{name[:28]}-{carrier}"
        if profile.export() in seen and not folder.find(name):
            report.lines.append(f"它附带的 Profile {name} {LEFT_OUT}")
            continue
        way: Way = "update" if upload.way else ""
        added = await _add_profile(tavern, upload._replace(way=way), name, profile)
        report.lines += added.lines
        report.choices.setdefault("profile", added.choices["profile"])
    for item in _skills_in(extensions):
        try:
            skill = Upload(f"{carrier} 附带的技能.zip", _skill_archive(item), card=card)
            name, _ = read_skill(skill)
            if item in _skills_in(before) and not tavern.skills.namesake(name):
                report.lines.append(f"它附带的技能 {name} {LEFT_OUT}")
            else:
                report.lines += (await import_skill(tavern.skills, skill)).lines
        except DiffersError:
            report.carried.append(skill)
            advice = "请在下面选择怎么办" if upload.way else "在“人设”页导入这个文件可以选择怎么办"
            report.lines.append(f"它附带的技能 {name} 和这里同名的不同，没有导入：{advice}")
        except UserError as error:
            report.lines.append(f"有一个内嵌的技能没有导入：{error}")


def _skills_in(extensions: Extensions) -> tuple[dict[str, Any], ...]:
    listed = extensions.tauritavern and extensions.tauritavern.skills
    return listed.items if listed else ()


def _skill_archive(item: dict[str, Any]) -> bytes:
    """It comes as an archive, or as files with their paths."""
    try:
        if "contentBase64" in item:
            return base64.b64decode(item["contentBase64"])
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in item["files"]:
                encoded, content = file.get("encoding") == "base64", file["content"]
                data = base64.b64decode(content) if encoded else content.encode()
                archive.writestr(zipfile.ZipInfo(str(file["path"])), data)
        return packed.getvalue()
    except (KeyError, TypeError, AttributeError, ValueError):
        raise UserError("它的格式不认识，或者数据已损坏") from None
