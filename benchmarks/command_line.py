"""The command line as users run it: default accuracy, start-up time, tagging speed and memory.

    CRFCORE_CORPORA=FOLDER python benchmarks/command_line.py [--tokens 10000000]

Peak memory comes from ``os.wait4``, so this needs Linux or macOS.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

TASKS = {
    "resume": ("resume/train.char.bmes.gz", "resume/test.char.bmes.gz"),
    "conll2000": ("conll2000/train.txt.gz", "conll2000/test.txt.gz"),
    "wnut17": ("wnut17/wnut17train.conll.gz", "wnut17/emerging.test.annotated.gz"),
}
# The task, whether the input is raw text, and the output.
TAGGING = [
    ("resume", True, "entities"),
    ("resume", True, "jsonl"),
    ("resume", False, "columns"),
    ("wnut17", True, "entities"),
    ("wnut17", False, "columns"),
    ("conll2000", False, "columns"),
]
COMMAND = [sys.executable, "-m", "crfcore"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*arguments: object) -> Usage:
    started = time.perf_counter()
    command = [*COMMAND, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, megabytes)


def write_input(source: Path, path: Path, raw: bool, n_tokens: int) -> int:
    """Repeat a test file's sentences, without their labels, and return the number of tokens written."""
    blocks = gzip.decompress(source.read_bytes()).decode().strip().split("\n\n")
    sentences = [[line.split()[:-1] for line in block.split("\n")] for block in blocks]
    if raw:
        gap = "" if "resume" in str(source) else " "
        pieces = [gap.join(row[0] for row in rows) + "\n" for rows in sentences]
    else:
        pieces = ["".join(" ".join(row) + "\n" for row in rows) + "\n" for rows in sentences]
    written = number = 0
    with open(path, "w", encoding="utf-8") as file:
        while written < n_tokens:
            file.write(pieces[number])
            written += len(sentences[number])
            number = (number + 1) % len(pieces)
    return written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=10_000_000, help="size of the files to tag")
    n_tokens = parser.parse_args().tokens
    corpora = Path(os.environ["CRFCORE_CORPORA"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| `crfcore train` | seconds | peak MB | test entity F1 |\n|---|---|---|---|")
        for task, (train, test) in TASKS.items():
            usage = measure("train", corpora / train, "-o", folder / task)
            command = [*COMMAND, "eval", folder / task, corpora / test, "--json"]
            f1 = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["f1"]
            print(f"| {task} | {usage.seconds:.1f} | {usage.megabytes:.0f} | {100 * f1:.2f} |", flush=True)

        print("\n| `crfcore tag` | one sentence, s | M tokens/s | per CPU second | peak MB | at a tenth |")
        print("|---|---|---|---|---|---|")
        for task, raw, output in TAGGING:
            data = folder / ("input.txt" if raw else "input.conll")
            usages = []
            for size, repeats in (1, 5), (n_tokens // 10, 1), (n_tokens, 1):
                written = write_input(corpora / TASKS[task][1], data, raw, size)
                usages.append(
                    min(measure("tag", folder / task, data, "--to", output) for _ in range(repeats))
                )
            tiny, small, large = usages
            print(
                f"| {task}, {'text' if raw else 'columns'} to {output} | {tiny.seconds:.2f} "
                f"| {written / large.seconds / 1e6:.2f} | {written / large.cpu_seconds / 1e6:.2f} "
                f"| {large.megabytes:.0f} | {small.megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
