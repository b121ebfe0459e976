"""The share of each question's evidence among its top hits, averaged over a corpus.

Choose changes to the ranking on the odd questions, and judge them on the even ones.

    python -m tests.bench.memory_recall [--embeddings http://127.0.0.1:PORT/v1] CORPUS...

A corpus is a folder with `messages.jsonl`, as `qunyou memory import` takes it, and
`questions.jsonl`, whose lines are `{chat, query, limit, evidence: [id, …]}`.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from pathlib import Path

from qunyou.app import open_runtime
from qunyou.config.environment import Environment
from qunyou.config.files import write_json
from qunyou.config.paths import Paths
from qunyou.features import memory
from qunyou.features.memory import vectors
from qunyou.features.memory.rows import read_query, rows_of
from tests.features.memory.history import import_lines


async def recall(corpus, data, url):
    if url:
        models = [{"model": "bench", "type": "embedding"}]
        write_json(Paths(data).providers, {"local": {"url": url, "models": models}})
        write_json(Paths(data).settings, {"limits": {"daily_tokens": 0}})
        vectors.QUERY_SECONDS = 60  # A busy machine must not turn the blend off.
    async with open_runtime(data, Environment()) as runtime:
        await import_lines(runtime.config, runtime.store, corpus / "messages.jsonl")
        await runtime.service(memory.FEATURE).vectors.catch_up()
        shares = []
        for _, row in rows_of(corpus / "questions.jsonl"):
            hits = (await runtime.service(memory.FEATURE).recall(*read_query(row))).hits
            evidence = set(json.loads(row)["evidence"])
            shares.append(len(evidence & {hit.item.alias for hit in hits}) / len(evidence))
        assert "vectors" not in runtime.alerts.active
    return [100 * statistics.mean(part) for part in (shares, shares[::2], shares[1::2])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", default="")
    parser.add_argument("corpora", nargs="+", type=Path)
    options = parser.parse_args()
    for folder in options.corpora:
        with tempfile.TemporaryDirectory() as name:
            figures = asyncio.run(recall(folder, Path(name), options.embeddings))
        print("{}: {:.1f}; odd {:.1f}, even {:.1f}".format(folder.name, *figures), flush=True)
