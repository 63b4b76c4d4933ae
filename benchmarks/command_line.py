"""The command line as users run it: start-up time, tagging speed and memory.

    CRFCORE_CORPORA=FOLDER python benchmarks/command_line.py [--tokens 10000000] [--before FOLDER]

FOLDER is a built checkout of commit 317ff59, which trains its own models and tags the same files.
Peak memory comes from ``os.wait4``, so this needs Linux or macOS.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tables import print_table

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
COMMAND = [sys.executable, "-P", "-m", "crfcore"]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*arguments: object, checkout: str | None = None) -> Usage:
    """With bytecode cached, as pip would have it."""
    environment = (
        os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | ({"PYTHONPATH": checkout} if checkout else {})
    )
    command = [*COMMAND, *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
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
    parser.add_argument("--before", metavar="FOLDER")
    args = parser.parse_args()
    corpora = Path(os.environ["CRFCORE_CORPORA"])
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task, (train, _) in TASKS.items():
            measure("train", corpora / train, "-o", folder / task)
            if args.before:
                measure("train", corpora / train, "-o", folder / f"{task}.before", checkout=args.before)
        for task, raw, output in TAGGING:
            data = folder / ("input.txt" if raw else "input.conll")
            options = data, "--to", output, "--jobs", 1
            usages = []
            for size, repeats in (1, 5), (args.tokens // 10, 1), (args.tokens, 2):
                written = write_input(corpora / TASKS[task][1], data, raw, size)
                usages.append(min(measure("tag", folder / task, *options) for _ in range(repeats)))
            tiny, small, large = usages
            old = args.before and measure("tag", folder / f"{task}.before", *options, checkout=args.before)
            rows.append(
                [
                    f"{task}, {'text' if raw else 'columns'} to {output}",
                    f"{tiny.seconds:.2f}",
                    f"{written / large.seconds / 1e6:.2f}",
                    f"{old.seconds / large.seconds:.1f}x" if old else "",
                    f"{large.megabytes:.0f}",
                    f"{small.megabytes:.0f}",
                ]
            )
    print_table(
        ["`crfcore tag`", "one sentence, s", "M tokens/s", "To FOLDER", "peak MB", "at a tenth"], rows
    )


if __name__ == "__main__":
    main()
