"""The console's password, and the sessions that it opens."""

import asyncio
import hmac
import math
import secrets
import time
import unicodedata

from qunyou.chat.types import UserError
from qunyou.config.current import Config

HASH, SESSION_KEY = "password_hash", "session_key"
MIN_CHARS, MAX_CHARS = 8, 256
SESSION_SECONDS = 7 * 86400
FREE_ATTEMPTS, MAX_WAIT_SECONDS, MAX_CLIENTS = 5, 300, 1000
UNAMBIGUOUS = "abcdefghjkmnpqrstuvwxyz23456789"


class ThrottledError(UserError):
    """Too many wrong passwords; this one was not looked at."""


def random_password() -> str:
    return "".join(secrets.choice(UNAMBIGUOUS) for _ in range(16))


def ensure_password(config: Config) -> str | None:
    """A new random password if there was none, to be shown once."""
    if config.env.password or config.secrets.get(HASH):
        return None
    set_password(config, password := random_password())
    return password


def set_password(config: Config, password: str) -> None:
    """Every session ends, since each is signed with the old hash."""
    from argon2 import PasswordHasher

    if config.env.password:
        raise UserError("密码由 QUNYOU_PASSWORD 指定：请在环境变量或 .env 里修改，或者先删掉它")
    if not MIN_CHARS <= len(plain := _plain(password).decode()) <= MAX_CHARS:
        raise UserError(f"密码要有 {MIN_CHARS} 到 {MAX_CHARS} 个字符")
    hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
    config.secrets.set(HASH, hasher.hash(plain))


def is_password(config: Config, attempt: str) -> bool:
    if config.env.password:
        return hmac.compare_digest(_plain(attempt), _plain(config.env.password))
    from argon2 import PasswordHasher, exceptions

    try:
        return PasswordHasher().verify(config.secrets.get(HASH), _plain(attempt))
    except (exceptions.VerificationError, ValueError):
        return False


def _plain(password: str) -> bytes:
    """A pasted space or a full-width input method does not make it another password."""
    return unicodedata.normalize("NFKC", password).strip().encode(errors="replace")


class Sessions:
    """A session is its expiry, signed with this install's key and the current password."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._failures: dict[str, tuple[int, float]] = {}

    async def check(self, password: str, client: str) -> None:
        """Raise unless it is right. After a few misses, each one doubles the client's wait."""
        misses, until = self._failures.get(client, (0, 0.0))
        if (wait := until - time.monotonic()) > 0:
            raise ThrottledError(f"输错的次数太多，请 {math.ceil(wait)} 秒后再试")
        if len(self._failures) >= MAX_CLIENTS:
            del self._failures[next(iter(self._failures))]
        extra = misses + 1 - FREE_ATTEMPTS
        wait = min(5 * 2 ** min(extra, 10), MAX_WAIT_SECONDS) if extra >= 0 else 0
        # Counted before the slow check, so that simultaneous guesses gain nothing.
        self._failures[client] = (misses + 1, time.monotonic() + wait)
        if not await asyncio.to_thread(is_password, self._config, password):
            raise UserError("密码不对")
        self._failures.pop(client, None)

    def open(self) -> str:
        self._config.secrets.ensure(SESSION_KEY)
        claim = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        return f"{claim}.{self._sign(claim)}"

    def is_open(self, session: str) -> bool:
        claim, _, signature = session.rpartition(".")
        return (
            session.isascii()
            and bool(self._config.secrets.get(SESSION_KEY))
            and hmac.compare_digest(signature, self._sign(claim))
            and int(claim.partition(".")[0]) > time.time()
        )

    def close_all(self) -> None:
        self._config.secrets.set(SESSION_KEY, secrets.token_hex(16))

    def _sign(self, claim: str) -> str:
        known = self._config.secrets.all()
        key = known.get(SESSION_KEY, "") + (self._config.env.password or known.get(HASH, ""))
        return hmac.new(key.encode(errors="replace"), claim.encode(), "sha256").hexdigest()
