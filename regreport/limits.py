"""Sizes past which input is refused. docs/reading.md lists them for users."""

COLUMNS = 20_000
LEVELS = 5_000
COEFFICIENTS = 5_000
CLASSES, CLASS_COEFFICIENTS = 30, 1_500
CELL_BYTES = 1_000_000
ROW_BYTES = 32_000_000
SPLITS = 2_000
GROUPS = 500
# How many of the columns that a model does not use are searched for units and times.
BYSTANDERS = 24
FORMULA_CHARACTERS = 20_000
# The size of a column's largest number.
SMALLEST, LARGEST = 1e-100, 1e100

# These jobs cannot stream, so their size is bounded.
SPREADSHEET_BYTES = 1_000_000_000
HELD_CELLS = 50_000_000
EXPANDED_ROWS = 50_000_000
CLUSTER_CELLS = 200_000_000
IMPUTED_CELLS, IMPUTED_COLUMNS = 20_000_000, 400
