"""With no book, table, script or note, world books and Tavern leave a reply at their entrance."""

from tests.bench.files_per_reply import files_run


async def test_a_plain_reply_runs_only_their_hooks(data):
    ran = {"/".join(file.parts[1:]) for file in await files_run(data)}
    theirs = {name for name in ran if name.startswith(("lore/", "tavern/"))}
    assert theirs == {"lore/hooks.py", "lore/tools.py", "tavern/hooks.py"}
