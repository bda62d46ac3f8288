"""How a file is read, and each column's role."""

from collections.abc import Sequence

from regreport.commands.tables import opened_table
from regreport.engine.table import column_notes
from regreport.explain.ledger import data_of, inspected_columns
from regreport.options import Options
from regreport.reading.raw import Request
from regreport.reading.sources import Source
from regreport.results.base import FORMAT_VERSION, Note
from regreport.results.codec import as_read_back
from regreport.results.others import Inspection
from regreport.wording import listed, quoted


def inspect(sources: Sequence[Source], options: Options) -> Inspection:
    with opened_table(sources, Request(options), None) as table:
        problems = [Note("warning", info.problem) for info in table.columns.values() if info.problem]
        problems += [
            Note("warning", f"{info.name} is mostly numbers, but also has {listed(map(quoted, info.odd_cells))}.")
            for info in table.columns.values()
            if info.odd_cells
        ]
        notes = [*table.notes, *problems, *column_notes(list(table.columns.values()))]
        data = data_of(table, table.rows, inspected_columns(table))
        return as_read_back(Inspection(FORMAT_VERSION, "inspection", data, tuple(notes)))
