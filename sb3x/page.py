"""The parts of a self-contained HTML page. Text is escaped here, and nowhere else."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from sb3x.files import written_aside

Table = list[list[str]]

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 12
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: 0.25em 1em 0.25em 0; text-align: left; border-bottom: 1px solid #ddd; }
.figures :is(th, td):not(:first-child) { text-align: right; }
.wide { font-size: 0.85em; }
svg { width: 100%; height: auto; }
video { width: min(100%, 40rem); image-rendering: pixelated; }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto; }
.verdict, .warning { padding: 0.6rem 1rem; border-left: 4px solid #1f77b4; background: #eef4fa; }
.warning { border-color: #c77700; background: #fff6e5; }
.legend span { display: inline-block; margin-right: 1rem; }
.legend i { display: inline-block; width: 0.8em; height: 0.8em; margin-right: 0.3em; }
"""


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        text("title", title),
        f"<style>{_STYLE}</style>",
        text("h1", title),
        *parts,
        "</html>\n",
    ]
    with written_aside(path) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")


def text(tag: str, content: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(content)}</{tag}>"


def table(rows: Table, has_header: bool = True) -> str:
    """Under a header, every column but the first holds figures."""
    if not rows:
        return ""
    lines = []
    for index, row in enumerate(rows):
        tag = "th" if has_header and index == 0 else "td"
        lines.append("<tr>" + "".join(text(tag, cell) for cell in row) + "</tr>")
    style = "table figures" if has_header else "table"
    style += " wide" * (len(rows[0]) > _MOST_COLUMNS)
    return f'<div class="{style}"><table>' + "\n".join(lines) + "</table></div>"


def plain_table(rows: Table, has_figures: bool = False) -> str:
    """For a terminal. With `has_figures`, every column but the first is set to the right."""
    first_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    pad = str.rjust if has_figures else str.ljust
    lines = ([name.ljust(first_width), *map(pad, cells, widths)] for name, *cells in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def legend(entries: Iterable[tuple[str, str]]) -> str:
    """Of names and colours. In a chart, matplotlib would read a name such as $A$ as a formula."""
    items = (
        f'<span><i style="background: {colour}"></i>{escape(name)}</span>'
        for name, colour in entries
    )
    return '<p class="legend">' + " ".join(items) + "</p>"


def video(mp4: Path) -> str:
    data = base64.b64encode(mp4.read_bytes()).decode()
    return f'<video controls loop muted src="data:video/mp4;base64,{data}"></video>'


def chart(figure: "Figure") -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + svg.getvalue().partition("<svg")[2]
