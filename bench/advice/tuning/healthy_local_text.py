"""Formats a table by adding to a local string, which CPython extends in place."""

import math


def table(rows):
    text = ""
    for row in range(rows):
        text += f"{row:6d} {math.sin(row):.12f} {math.cos(row):.12f}\n"
    return text


print(sum(len(table(500)) for _ in range(2600)))
