"""Measure the product's memory recall on corpora: folders of messages.jsonl and questions.jsonl."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import launch


def recall(corpus: Path) -> float:
    """Return the mean share, in percent, of each question's evidence among its top hits."""
    lines = (corpus / "questions.jsonl").read_text("utf-8").splitlines()
    questions = [json.loads(line) for line in lines]
    evidence = [set(question.pop("evidence")) for question in questions]
    with tempfile.TemporaryDirectory() as name:
        data, batch = Path(name, "data"), Path(name, "batch.jsonl")
        batch.write_text("".join(json.dumps(q) + "\n" for q in questions), "utf-8")
        load = launch.product(data, "memory", "import", corpus.resolve() / "messages.jsonl")
        search = launch.product(data, "memory", "search", "--batch", batch)
        # In the empty folder, so that no .env of the caller's supplies a model.
        subprocess.run(load, check=True, cwd=name, stdout=subprocess.DEVNULL)
        output = subprocess.check_output(search, cwd=name)
    shares = []
    for question, wanted, line in zip(questions, evidence, output.splitlines(), strict=True):
        found = {hit["id"] for hit in json.loads(line)["hits"][: question["limit"]]}
        shares.append(len(wanted & found) / len(wanted))
    return 100 * statistics.mean(shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    for folder in parser.parse_args().corpora:
        print(f"{folder.name}: {recall(folder):.1f}")
