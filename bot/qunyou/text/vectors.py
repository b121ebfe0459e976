"""Embeddings as they are stored and compared."""

from collections.abc import Collection, Mapping, Sequence

ALONE_SIMILARITY = 0.5
"""From this cosine on, a text is a hit even when no word matches anywhere."""
MEANING_SHARE = 0.4
"""Of a score in which words and meaning are blended."""


def pack(found: Sequence[Sequence[float]]) -> list[bytes]:
    """A signed byte for each number: only the direction matters."""
    import numpy as np

    matrix = np.array(found, np.float64)
    largest = np.abs(matrix).max(axis=1, keepdims=True, initial=1e-30)
    return [row.tobytes() for row in np.rint(matrix * 127 / largest).astype(np.int8)]


def cosines_to(vector: Sequence[float], stored: Mapping[int, bytes]) -> dict[int, float]:
    """`stored` holds packed vectors of the same width."""
    import numpy as np

    query, packed = np.array(vector, np.float32), np.frombuffer(b"".join(stored.values()), np.int8)
    matrix = packed.reshape(-1, len(vector)).astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    values = np.einsum("ij,j->i", matrix, query) / (lengths * np.linalg.norm(query) + 1e-9)
    return dict(zip(stored, values.tolist(), strict=True))


def closeness(
    cosines: Mapping[int, float], closest: Sequence[int], found: Collection[int]
) -> dict[int, float]:
    """From 0 for an average text to 1 for the first of `closest`, for those and those `found`."""
    if not (chosen := [id_ for id_ in closest if found or cosines[id_] >= ALONE_SIMILARITY]):
        return {}
    usual = sum(cosines.values()) / len(cosines) if len(cosines) > 1 else 0
    spread = max(cosines[chosen[0]] - usual, 1e-6)
    return {i: max(cosines[i] - usual, 0) / spread for i in {*chosen, *found} if i in cosines}
