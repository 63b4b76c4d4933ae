"""One self-contained page: tables, then a list that the reader can filter and order.

The script is fixed, and the page's policy lets no other run. It reads only numbers from the page, and writes
no markup. Without it, the page shows the whole list.
"""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import NamedTuple

from crfcore.metrics.counts import UNTYPED
from crfcore.report.marks import CLASSES, TEXT_STYLE


class Fault(NamedTuple):
    """What the filters and the order go by."""

    kind: str
    types: list[str]
    probability: float | None


class Entry(NamedTuple):
    position: int  # in the data
    name: str
    rows: list[tuple[str, str]]  # a heading, and markup
    faults: list[Fault]


def page(title: str, body: Iterable[str]) -> str:
    script, style = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.js", "page.css"))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(title)}</title>
<style>{TEXT_STYLE}{style}</style>
<script>{script}</script></head>
<body class="{CLASSES}">
<h1>{escape(title)}</h1>
{"".join(body)}</body></html>
"""


def table(title: str, head: Sequence[str], *bodies: Sequence[Sequence[str]]) -> str:
    """The first cell of each row is its heading."""

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

    markup = f"<thead><tr>{cells('th', head)}</tr></thead>"
    for rows in bodies:
        lines = (f"<tr>{cells('th', row[:1])}{cells('td', row[1:])}</tr>\n" for row in rows)
        markup += f"<tbody>\n{''.join(lines)}</tbody>"
    return f"<div><h2>{escape(title)}</h2><table>{markup}</table></div>\n"


def listing(entries: list[Entry], legend: str, *, likeliest_first: bool = False) -> str:
    if not entries:
        return ""
    faults = [fault for entry in entries for fault in entry.faults]
    kinds = _numbered(fault.kind for fault in faults)
    types = _numbered(name for fault in faults for name in fault.types)
    orders = {"position": "as in the data"}
    if any(fault.probability is not None for fault in faults):
        orders |= {"falling": "most probable first", "rising": "least probable first"}
    if likeliest_first:
        orders = {"falling": orders["falling"]} | orders
    controls = [
        _select("kind", {"": "all"} | {str(n): kind.replace("_", " ") for kind, n in kinds.items()}),
        _select("type", {"": "all"} | {str(n): name or UNTYPED for name, n in types.items()}),
        _select("order", orders),
    ]

    def section(number: int, entry: Entry) -> str:
        numbers = [
            [kinds[kind], [types[name] for name in names], None if p is None else round(p, 6)]
            for kind, names, p in entry.faults
        ]
        anchor = f"s{number if likeliest_first else entry.position + 1}"
        rows = "".join(f"<span>{heading}</span>{markup}" for heading, markup in entry.rows)
        return (
            f'<section id="{anchor}" data-position="{entry.position}" data-faults="{json.dumps(numbers)}">'
            f'<a href="#{anchor}">{escape(entry.name)}</a>{rows}</section>\n'
        )

    sections = "".join(section(number, entry) for number, entry in enumerate(entries, 1))
    return (
        f'<p class="text">{legend}</p>\n'
        f'<p id="controls">{" ".join(controls)} <output id="shown"></output></p>\n'
        f'<div id="list">\n{sections}</div>\n<button id="more">Show more</button>\n'
    )


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: n for n, name in enumerate(sorted(set(names)))}


def _select(name: str, options: dict[str, str]) -> str:
    markup = "".join(f'<option value="{value}">{escape(text)}</option>' for value, text in options.items())
    return f'<label>{name.title()} <select id="{name}">{markup}</select></label>'
