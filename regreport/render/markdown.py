"""A document as GitHub-flavoured Markdown, for a job summary or a pull-request comment."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from regreport.render.document import (
    STATUS_WORDS,
    Badge,
    Bullets,
    Card,
    Cell,
    Claims,
    Command,
    Detail,
    Document,
    Figures,
    Findings,
    Item,
    Link,
    Paragraph,
    Table,
)
from regreport.wording import printable, visible

_MARKS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "skipped": "➖", "try": "💡", "handled": "☑️", "error": "❌"}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# An underscore inside a word, and brackets with no link target after them, are plain text already.
_SYNTAX = re.compile(
    r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|(?<=\])[(\[]|!(?=\[)|\[(?=[\^ x])"
    r"|^[#+=]|^-(?= |-)|(?<=^\d)\.(?= )"
)
# A word joiner stops a name from becoming a link, a mention, an issue or an emoji.
_AUTOMATIC = re.compile(
    r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)|(?<=:)(?=[a-z0-9_+-]+:)", re.IGNORECASE
)


def escaped(text: str) -> str:
    text = _AUTOMATIC.sub("\u2060", _SYNTAX.sub(r"\\\g<0>", visible(text)))
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], text)


def to_markdown(document: Document) -> str:
    blocks = [f"# {escaped(document.title)}", escaped(document.subtitle)]
    blocks += (f"> {_MARKS['fail']} {escaped(alert)}" for alert in document.alerts)
    if first := document.opening:
        tiles = (f"- **{t.label}:** {escaped(' '.join([t.value + '.' * bool(t.value), t.hint]))}" for t in first.tiles)
        blocks += [f"**{escaped(first.headline)}**", *_item(first.claims), escaped(first.remark), "\n".join(tiles)]
        blocks.append("## Verdict")
    if verdict := document.verdict:
        blocks += [f"{_MARKS[verdict.status]} **{escaped(verdict.headline)}**", *_item(Findings(verdict.findings))]
    for section in document.sections:
        if body := [block for item in section.items for block in _item(item)]:
            blocks += [f"## {section.title}"] * bool(section.title) + body
    return "\n\n".join(filter(None, blocks)) + "\n"


def _item(item: Item) -> Iterator[str]:
    match item:
        case Paragraph():
            yield escaped(item.text)
        case Bullets():
            yield "\n".join(f"- {escaped(line)}" for line in item.lines)
        case Findings():
            yield "\n".join(
                f"- {_MARKS[f.status]} {escaped(f.text)}" + (f"\n{_fenced(f.command, '  ')}" if f.command else "")
                for f in item.findings
            )
        case Claims():
            yield "\n".join(f"- {escaped(c.text)}{f' **({c.standing})**' if c.standing else ''}" for c in item.claims)
        case Command():
            yield _fenced(item.text)
        case Table():
            yield from _table(item)
        case Figures():
            yield from (block for each in item.beside for block in _item(each))
        case Card():
            yield f"### {_MARKS[item.status]} {escaped(item.title)}: {item.status}"
            yield from (block for each in (*item.items, *item.after_plots) for block in _item(each))
        case Detail():
            yield f"<details><summary>{item.title}</summary>"
            yield from (block for each in item.items for block in _item(each))
            yield "</details>"


def _fenced(command: str, indent: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return "\n".join(indent + line for line in (f"{fence}sh", printable(command), fence))


def _cell(cell: Cell) -> str:
    if isinstance(cell, Badge):
        return f"{_MARKS[cell.status]} {STATUS_WORDS[cell.status]}"
    if isinstance(cell, Link):
        label = re.sub(r"(?<!\\)([\[\]])", r"\\\1", escaped(cell.text))
        return f"[{label}]({quote(cell.file)})"
    return escaped(cell)


def _table(table: Table) -> Iterator[str]:
    rows = [[_cell(cell) for cell in row] for row in table.rows]
    for position in table.strong & set(range(len(rows))):
        rows[position][0] = f"**{rows[position][0]}**"
    rule = [":--" if side == "l" else "--:" for side in table.align]
    if table.title:
        yield f"**{escaped(table.title)}**"
    yield "\n".join(f"| {' | '.join(row)} |" for row in (list(map(escaped, table.headers)), rule, *rows))
