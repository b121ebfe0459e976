"""The `/agent.*` chat commands. Each module's `COMMANDS` is picked up by the router."""
