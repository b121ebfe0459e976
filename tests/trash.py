"""The 回收站 page, as its owner uses it."""


async def _listed(web):
    page = await web.get("/webui/trash")
    labels = [tag.get("aria-label", "") for tag in page.find(tag="button")]
    names = [label.removeprefix("找回 ") for label in labels if label.startswith("找回 ")]
    return list(zip(names, [tag["value"] for tag in page.find(name="id")[::2]], strict=True))


async def in_trash(web):
    """The copies' names, newest first."""
    return [name for name, _ in await _listed(web)]


async def bring_back(web, name):
    """Restore the newest copy of that name."""
    key = next(key for listed, key in await _listed(web) if listed == name)
    return await web.post("/webui/trash/restore", id=key)
