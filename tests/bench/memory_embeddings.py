"""Serve a sentence-transformers model on loopback, for `memory_recall.py --embeddings`.

    python tests/bench/memory_embeddings.py PORT

Run it in an environment of its own, with `sentence-transformers` and `aiohttp`.
"""

import sys

from aiohttp import web
from sentence_transformers import SentenceTransformer

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def serve(port):
    model, known = SentenceTransformer(MODEL, device="cpu"), {}

    async def embed(request):
        texts = (await request.json())["input"]
        if new := list(set(texts) - known.keys()):
            known.update(zip(new, model.encode(new), strict=True))
        data = [{"index": n, "embedding": known[text].tolist()} for n, text in enumerate(texts)]
        return web.json_response({"data": data})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embed)
    web.run_app(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
