"""Passages as a model reads them: each after its source, and unable to pass for anything else."""

from collections.abc import Iterable

from qunyou.features.documents.ranking import Hit
from qunyou.prompt.transcript import as_data


def source_of(hit: Hit) -> str:
    name, passage = hit.document.name, hit.passage
    parts = (name and f"《{name}》", passage.heading, f"第 {passage.page} 页" * bool(passage.page))
    return " ".join(filter(None, parts))


def quoted(hits: Iterable[Hit], chars: int) -> tuple[str, int]:
    """As many of the first as fit, and how many. Those of one place stand together, in order."""
    taken: dict[tuple[int, int], Hit] = {}
    text = ""
    for hit in hits:
        more = taken | {(hit.document.id, hit.number): hit}
        if len(longer := _rendered([*more.values()])) > chars:
            return text or f"{longer[: chars - 1]}…", len(taken) or 1
        taken, text = more, longer
    return text, len(taken)


def _rendered(hits: list[Hit]) -> str:
    places: dict[str, list[Hit]] = {}
    for hit in hits:
        places.setdefault(source_of(hit), []).append(hit)
    rows = []
    for source, some in places.items():
        parts, last = [source], None
        for hit in sorted(some, key=lambda hit: hit.number):
            parts += ["……"] * (last not in (None, hit.number - 1))
            parts.append(hit.passage.text)
            last = hit.number
        rows.append("- " + as_data("\n".join(filter(None, parts))))
    return "\n".join(rows)
