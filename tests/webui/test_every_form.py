"""Every form that the console's links lead to, a feature's too, saves only what was changed."""

import re
import sqlite3
from contextlib import closing
from html import unescape
from itertools import islice
from urllib.parse import parse_qs, urlsplit

from tests.bench.screenshots import invent
from tests.browser import Client
from tests.harness import Bot, stored_text, until
from tests.pictures import picture

BUSIEST, TRIES = "group:731001", 3
ACTING = (
    "/webui/backup",
    "/webui/lore/bind",
    "/webui/lore/test",
    "/webui/memory/import",
    "/webui/safety/leave",
    "/webui/sandbox",
    "/webui/stories/do/card",
    "/webui/setup/provider",
    "/webui/setup/model",
    "/webui/setup/moving",
    "/webui/models/providers/add",
    "/webui/agent/functions/access",
)
"""Forms that do something with what is typed or picked, and hold nothing that is stored."""
KNOWN = {"/webui/settings", "/webui/chats/rules", "/webui/models/roles", "/webui/lore/entry"}
KNOWN |= {"/webui/safety/commands", "/webui/personas/card", "/webui/jargon/save"}
KNOWN |= {"/webui/lore/table", "/webui/agent/skills/edit", "/webui/memory/correct"}


def editable(form):
    kinds = ("hidden", "password", "file")
    return [c for c in form.controls if c.get("type") not in kinds and "readonly" not in c]


def shown(form):
    """Each editable field's value. A switch sends `false` first, and `true` after it if on."""
    return {c["name"]: form.fields.get(c["name"], []) for c in editable(form)}


def edits(form):
    """Ways to change one field, of which the form may refuse some. Its name is tried last."""
    for control in reversed(editable(form)):
        name, value, values = (
            control["name"],
            control["value"],
            form.fields.get(control["name"], []),
        )
        if control.get("type") == "checkbox":
            yield (
                name,
                [one for one in values if one != value] if value in values else [*values, value],
            )
        elif control["tag"] == "select":
            yield from [(name, [one]) for one in control["options"] if one != value][:1]
        elif value.isdecimal():
            yield name, [str(int(value) + 1)]
        elif "=" in value:
            yield name, [value.partition("\n")[2]]
        elif value.startswith("{"):
            yield name, ['{"改": 1}']
        else:
            yield name, [f"{value.rstrip()}1"]


def kind_of(form):
    return re.sub(r"\d+", "", urlsplit(form.action).path), *sorted(
        {control["name"] for control in form.controls}
    )


async def crawl(web):
    """(page, form) for each kind of form that starts out filled in."""
    waiting, seen, found = ["/webui/"], set(), {}
    while waiting:
        parts = urlsplit(address := waiting.pop(0))
        query = parse_qs(parts.query)
        kind = re.sub(r"\d+", "", parts.path), *sorted(query), query.get("chat") == [BUSIEST]
        if kind in seen:
            continue
        seen.add(kind)
        reply = await web.request("GET", address)
        if "html" not in reply.headers["content-type"]:
            continue
        waiting += map(unescape, re.findall(r'<a [^>]*href="(/webui/[^"#]*)', reply.html))
        if '<select name="chat"' in reply.html and not query:
            waiting.append(f"{parts.path}?chat={BUSIEST}")
        for form in reply.forms:
            adding = form.fields.get("old") == [""]  # The model editor, with no model in it.
            if editable(form) and not adding and not form.action.startswith(ACTING):
                found.setdefault(kind_of(form), (reply.path, form))
    return [*found.values()]


def contents(path):
    """Opening a database as a plain file would drop this process's locks on it."""
    if path.suffix != ".db":
        return path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        return database.serialize()


async def stored(bot):
    await until(lambda: not bot.services.documents.library.all("waiting", "gone"))
    await bot.runtime.store.database.flush()
    files = {
        str(path.relative_to(bot.data)): contents(path)
        for folder in ("config", "plugins", "prompts")
        for path in (bot.data / folder).rglob("*")
        if path.is_file() and ".db-" not in path.name
    }
    return files | {"qunyou.db": stored_text(bot.data)}


async def walk(bot, web, page, found):
    """Its faults, or None if it shows no edit afterwards: it creates something, or asks."""

    async def now():
        forms = (await web.request("GET", page)).forms
        same = [form for form in forms if form.fields.get("_form") == found.fields.get("_form")]
        same = same or [form for form in forms if kind_of(form) == kind_of(found)]
        assert same, f"{found.action} is gone from {page}"
        return same[0]

    async def change_one(before, skip=None):
        """From the page as it was first opened. Returns the field, and the form afterwards."""
        for name, values in islice((edit for edit in edits(stale) if edit[0] != skip), TRIES):
            if (await web.submit(stale, {name: values})).status == 200:
                after = shown(await now())
                moved = {key for key in before if before[key] != after.get(key)}
                if name in moved:
                    if others := moved - {name, f"_own.{name}"}:
                        faults.append(f"changed {others} along with {name}")
                    return name, after
        return None, before

    stale, faults = await now(), []
    if bare := [name for name in shown(stale) if f"_was.{name}" not in stale.fields]:
        blank = "_was." not in str(stale.fields) and not any(map(any, shown(stale).values()))
        return None if blank else [f"has no baseline for {bare}"]
    first, newer = await change_one(shown(stale))
    if not first:
        return None
    before = await stored(bot)
    if (status := (await web.submit(stale)).status) != 200:
        faults.append(f"answered {status} when sent untouched")
    after = await stored(bot)
    if written := [name for name in before | after if before.get(name) != after.get(name)]:
        faults.append(f"wrote {written} when sent untouched")
    await change_one(newer, skip=first)
    return faults


async def test_no_form_writes_a_field_that_was_not_touched(data, model):
    bot, saving, faults = Bot(data, model), set(), []
    try:
        await invent(bot)
        await until(lambda: bot.services.documents.library.all("ready"))
        async with Client(bot.url) as web:
            await web.login()
            await web.post("/webui/stickers/upload", file=("好耶.png", picture()))
            await web.post("/webui/lore/table", chat=BUSIEST, table="包", cells="名,数\n剑,1")
            for page, form in await crawl(web):
                if (found := await walk(bot, web, page, form)) is not None:
                    saving.add(urlsplit(form.action).path)
                    faults += [f"{form.action} {fault}" for fault in found]
    finally:
        await bot.stop()
    assert not faults, "\n".join(faults)
    assert saving >= KNOWN
