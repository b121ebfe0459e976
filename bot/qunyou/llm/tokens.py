"""Counting tokens without a tokeniser."""


def estimate_tokens(text: str) -> int:
    """On the high side: a token for each Chinese character, and one for three of ASCII."""
    return (len(text.encode(errors="replace")) + 2) // 3
