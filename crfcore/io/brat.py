"""brat's standoff format: a ``.txt`` file, and beside it a ``.ann`` file with the entities."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from crfcore.io.json_records import Record, Records
from crfcore.io.text import StrPath, excerpt, fault, numbered_lines, read_blocks

_ENTITY = re.compile(r"T\S*\s+(\S+) (\d{1,18} \d{1,18}(?:;\d{1,18} \d{1,18})*)\s(.*)")


def documents(path: StrPath) -> list[Path]:
    """The ``.ann`` files that a path stands for: those in a folder, or the one of a pair."""
    path = Path(path)
    if path.is_dir():
        return sorted(path.rglob("*.ann"))
    paired = path.suffix == ".ann" or (path.suffix == ".txt" and path.with_suffix(".ann").is_file())
    return [path.with_suffix(".ann")] if paired else []


def records(path: StrPath, encoding: str) -> Records:
    """A record for each line of text. Lines that an entity runs across stay together."""
    if not (found := documents(path)):
        raise ValueError(f"{path}: expected a .ann file beside a .txt file of its name, or a folder of them")
    return [record for file in found for record in _lines(file, *_document(file, encoding))]


def _document(annotations: Path, encoding: str) -> tuple[str, list[Record]]:
    path = annotations.with_suffix(".txt")
    entities = list(_entities(annotations, encoding))
    plain = "".join(block for _, block in read_blocks(path, encoding))
    # Offsets may or may not count a byte-order mark and carriage returns.
    raw = path.read_bytes().decode(encoding)
    wrong = {}
    for text in dict.fromkeys([raw, raw.removeprefix("\ufeff"), plain]):
        wrong[text] = [each for each in entities if _mention(text, each[2]).split() != each[3].split()]
    text = min(wrong, key=lambda text: len(wrong[text]))
    for number, _, pieces, mention in wrong[text]:
        problem = f"the offsets give {excerpt(_mention(text, pieces))}, not the stored {excerpt(mention)}"
        raise fault(str(annotations), number, f"{problem}; has {path.name} changed since?")

    spans: list[Record] = []
    broken = []
    for number, label, pieces, _ in entities:
        spans.append({"start": pieces[0][0], "end": pieces[0][1], "label": label})
        for start, end in pieces[1:]:
            if start < spans[-1]["end"] or text[spans[-1]["end"] : start].strip():
                spans.append({"start": start, "label": label})
                broken.append(number)
            spans[-1]["end"] = end
    if broken:
        problem = f"each piece of {len(set(broken))} discontinuous span(s) was read as an entity"
        warnings.warn(f"{annotations}, line {broken[0]}: {problem}", stacklevel=2)
    return text.replace("\ufeff", " ").replace("\r\n", " \n"), spans


def _entities(path: Path, encoding: str) -> Iterator[tuple[int, str, list[tuple[int, int]], str]]:
    """The line, type, pieces and mention of each entity. Relations, events and notes are skipped."""
    for block in read_blocks(path, encoding):
        for number, line in numbered_lines(*block):
            if match := _ENTITY.fullmatch(line):
                offsets = list(map(int, re.split("[ ;]", match[2])))
                yield number, match[1], list(zip(offsets[::2], offsets[1::2], strict=True)), match[3]
            elif line.strip() and line[0] not in "REAMN*#":
                problem = f"expected a line such as 'T1\\tPER 0 3\\tAnn', not {excerpt(line)}"
                raise fault(str(path), number, problem)


def _mention(text: str, pieces: list[tuple[int, int]]) -> str:
    return " ".join(text[start:end] for start, end in pieces)


def _lines(annotations: Path, text: str, spans: list[Record]) -> Iterator[tuple[int, Record]]:
    inside = {
        match.start() + span["start"]
        for span in spans
        for match in re.finditer("\n", text[span["start"] : span["end"]])
    }
    starts = [0, *(match.end() for match in re.finditer("\n", text) if match.start() not in inside)]
    held: list[list[Record]] = [[] for _ in starts]
    for span in spans:
        index = bisect_right(starts, span["start"]) - 1
        shift = starts[index]
        held[index].append(span | {"start": span["start"] - shift, "end": span["end"] - shift})
    number = 1
    for start, end, entities in zip(starts, [*starts[1:], len(text)], held, strict=True):
        length = max([len(text[start:end].rstrip()), *(span["end"] for span in entities)])
        line = text[start : start + length]
        if line:
            yield number, {"document": annotations.stem, "text": line, "entities": entities}
        number += text.count("\n", start, end)
