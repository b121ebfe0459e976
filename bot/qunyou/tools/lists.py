"""Changing the lists of names in agent_config.json."""

from collections.abc import Mapping, Sequence

from qunyou.config.current import Config, Raw
from qunyou.config.section import split_words

Names = Mapping[str, Sequence[str]]


def amend(config: Config, *, add: Names | None = None, remove: Names | None = None) -> None:
    """Touches only the given names, in the file as it is now, so no hand edit is lost."""
    adding, removing = add or {}, remove or {}

    def change(raw: Raw) -> None:
        for key in {**adding, **removing}:
            gone = {name.lower() for name in (*adding.get(key, ()), *removing.get(key, ()))}
            kept = [
                name for name in split_words(raw.get(key) or []) if str(name).lower() not in gone
            ]
            raw[key] = [*kept, *adding.get(key, ())]

    config.edit(change)
