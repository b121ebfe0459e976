"""Uploading through the console, and answering its previews."""

import json

BOOKS, PERSONAS = "/webui/lore/import", "/webui/personas/import"
SKILLS = "/webui/agent/skills/import"


async def upload(web, href, name, content, way=None):
    """Return the page, after answering its newest preview if a `way` is given."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    page = await web.post(href, file=(name, content))
    return await answer(web, page, way) if way else page


async def answer(web, page, way):
    return await web.submit([form for form in page.forms if form.fields.get("way") == [way]][-1])


def material(bot):
    """The owner's files and settings, to see that nothing has changed."""
    paths = bot.runtime.config.paths
    files = (*paths.agent.rglob("*"), paths.settings)
    return {path: path.read_bytes() for path in files if path.is_file()}
