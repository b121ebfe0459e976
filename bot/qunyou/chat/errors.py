"""The one error that people are meant to read."""


class UserError(Exception):
    """Bad input or a refused request. The message is Chinese, names the cause and holds no key."""
