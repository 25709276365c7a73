"""Totals a CSV table's `amount` column by another column."""

import csv
import io
import json
import re
import sys
from collections import defaultdict
from decimal import Decimal

arguments = json.load(sys.stdin)
rows = csv.DictReader(io.StringIO(arguments["csv"].removeprefix("\ufeff"), newline=""), restval="")
for column in ("amount", arguments["by"]):
    if column not in (rows.fieldnames or ()):
        sys.exit(f'The table has no column "{column}".')

totals: dict[str, Decimal] = defaultdict(Decimal)
for row in rows:
    if not re.fullmatch(r"\s*-?[0-9]+(\.[0-9]+)?\s*", row["amount"]):
        sys.exit(f'Line {rows.line_num}: "{row["amount"]}" is not an amount such as 1234.50.')
    totals[row[arguments["by"]]] += Decimal(row["amount"])

ranked = sorted(totals.items(), key=lambda item: (-item[1], item[0]))
groups = [{"name": name, "total": f"{total:f}"} for name, total in ranked]
print(json.dumps({"total": f"{sum(totals.values(), Decimal()):f}", "groups": groups}))
