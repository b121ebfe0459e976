"""Where things are kept."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def resource(name: str) -> Path:
    """A shipped file or folder: inside the package in a wheel, else in the checkout's `res/`."""
    packaged = PACKAGE / "res"
    return (packaged if packaged.is_dir() else PACKAGE.parents[1] / "res") / name


@dataclass(frozen=True)
class Paths:
    data: Path

    @property
    def settings(self) -> Path:
        return self._config_file("plugins", "agent_config.json")

    @property
    def providers(self) -> Path:
        return self._config_file("system", "provider.yml")

    @property
    def secrets(self) -> Path:
        return self.data / "config" / "system" / "secrets.json"

    @property
    def servers(self) -> Path:
        """It names commands to run, so a running bot never writes it."""
        return self.data / "config" / "system" / "mcp.json"

    @property
    def agent(self) -> Path:
        """The owner's material, a folder for each kind: plugins, skills, books, cards, files…"""
        return self.data / "plugins" / "agent"

    @property
    def prompts(self) -> Path:
        return self.data / "prompts"

    @property
    def database(self) -> Path:
        return self.data / "qunyou.db"

    @property
    def interim(self) -> Path:
        """The database that serves while the real one is damaged."""
        return self.data / "interim.db"

    @property
    def safeguards(self) -> Path:
        return self.data / "safeguards.json"

    @property
    def sends(self) -> Path:
        return self.data / "sends.jsonl"

    @property
    def restored(self) -> Path:
        """Touched when a backup replaces the database, which knows nothing of the time between."""
        return self.data / "restored"

    def restored_at(self) -> float:
        return self.restored.stat().st_mtime if self.restored.exists() else 0

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    @property
    def backups(self) -> Path:
        return self.data / "backups"

    @property
    def lock(self) -> Path:
        return self.data / "instance.lock"

    @property
    def moving_lock(self) -> Path:
        """Held while files are being moved into place."""
        return self.data / "moving.lock"

    def _config_file(self, folder: str, name: str) -> Path:
        """Older installs keep both configuration files directly in `config/`."""
        usual, older = self.data / "config" / folder / name, self.data / "config" / name
        return older if not usual.exists() and older.exists() else usual


def made(folder: Path) -> Path:
    """A folder that the owner is told to put files in, so it must be there to be found."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def command(words: str, paths: Paths | None = None) -> str:
    """What this owner must type. The launcher's `.venv` is not on their PATH."""
    launcher = "py run.py" if sys.platform == "win32" else "python3 run.py"
    program = launcher if Path(sys.prefix, "qunyou-installed.txt").is_file() else "qunyou"
    elsewhere = paths and paths.data.resolve() != Path("data").resolve()
    return f"{program} {words}" + (f' --data "{paths.data}"' if paths and elsewhere else "")
