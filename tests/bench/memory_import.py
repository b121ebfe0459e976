"""The time and peak memory of `qunyou memory import` for each kind of log. Not on Windows.

    python -m tests.bench.memory_import [LINES [KIND...]]

The default is a million lines of each kind: text, json (on one line), chunks and jsonl.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from itertools import islice
from pathlib import Path

from tests.harness import environment

HEAD = '{"metadata":{"name":"QQChatExporter"},"chatInfo":{"type":"group","peerUid":"1"},'


def talk(count):
    dice = random.Random(1)
    words = [chr(0x5000 + n % 3000) + chr(0x5000 + dice.randrange(3000)) for n in range(20_000)]
    for n in range(count):
        said = "".join(words[int(len(words) ** dice.random()) - 1] for _ in range(10))
        yield n, 1_600_000_000 + 30 * n, 20001 + n % 200, said


def text(count):
    for _, when, user, said in talk(count):
        yield f"{datetime.fromtimestamp(when)} 群友{user}({user})\n{said}\n\n"


def jsonl(count):
    for n, when, user, said in talk(count):
        row = {"id": n, "time": str(datetime.fromtimestamp(when)), "user_id": user, "text": said}
        yield json.dumps(row, ensure_ascii=False) + "\n"


def messages(count):
    for n, when, user, said in talk(count):
        row = {"id": str(n), "timestamp": when * 1000, "content": {"text": said}}
        yield json.dumps(row | {"sender": {"uin": user, "name": f"群友{user}"}}, ensure_ascii=False)


def document(count):
    yield HEAD + '"messages":['
    yield from ("," * bool(n) + row for n, row in enumerate(messages(count)))
    yield "]}"


def write(path, kind, count):
    if kind != "chunks":
        with path.open("w", encoding="utf-8") as file:
            file.writelines({"text": text, "json": document, "jsonl": jsonl}[kind](count))
        return
    (path / "chunks").mkdir(parents=True)
    (path / "manifest.json").write_text(HEAD + '"chunked":{}}')
    rows = messages(count)
    for n, part in enumerate(iter(lambda: "\n".join(islice(rows, 10_000)), ""), 1):
        (path / f"chunks/c{n:06}.jsonl").write_text(part, "utf-8")


def main(count="1000000", *kinds):
    for kind in kinds or ("text", "json", "chunks", "jsonl"):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "log"), kind, int(count))
            command = [sys.executable, "-m", "qunyou", "memory", "import", path]
            command += ["--chat", "group:1", "--data", Path(folder, "data")]
            start = time.perf_counter()
            with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as child:
                said, usage = child.stdout.read().decode(), os.wait4(child.pid, 0)[2]
            assert f"导入了 {count} 条" in said, said
            peak = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
            print(f"{kind}: {time.perf_counter() - start:.0f} s, {peak} MiB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
