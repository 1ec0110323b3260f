#!/usr/bin/env python3
"""Print the ledger's totals by currency and category, for a year, a month or all time."""
import csv
import re
import sys
from collections import defaultdict
from decimal import Decimal

LEDGER = "files/expenses/ledger.csv"
FORMS = {
    "date": (r"\d{4}-\d\d-\d\d", "2027-03-01"),
    "category": (r".+", "food"),
    "amount": (r"-?\d+(\.\d+)?", "1234.50"),
    "currency": (r"[A-Za-z]{3}", "EUR"),
}


def main(period: str = "") -> None:
    if not re.fullmatch(r"(\d{4}(-\d\d)?)?", period):
        sys.exit("give a year such as 2027, or a month such as 2027-03")
    totals = defaultdict(lambda: defaultdict(Decimal))
    try:
        ledger = open(LEDGER, encoding="utf-8-sig", newline="")
    except FileNotFoundError:
        sys.exit(f"there is no {LEDGER} yet")
    with ledger:
        rows = csv.DictReader(ledger, restval="")
        for row in rows:
            # A wrong total is worse than none, so one line in doubt stops the report.
            if None in row:
                sys.exit(f"line {rows.line_num} has more fields than the first line; quote any text with a comma")
            cells = {name.strip().lower(): value.strip() for name, value in row.items()}
            if not any(cells.values()):
                continue
            for name, (form, example) in FORMS.items():
                if not re.fullmatch(form, cells.get(name, "")):
                    sys.exit(f"line {rows.line_num} needs its {name} written like {example}, with commas between fields")
            if cells["date"].startswith(period):
                totals[cells["currency"].upper()][cells["category"].lower()] += Decimal(cells["amount"])
    for currency, categories in sorted(totals.items()):
        for category, amount in sorted(categories.items()):
            print(f"{category}: {amount} {currency}")
        print(f"Total: {sum(categories.values())} {currency}")
    if not totals:
        print("Nothing was spent then.")


main(*sys.argv[1:2])
