"""Turns the times that run.py saved into Markdown tables, which it prints, and a chart."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

PEERS = ["torch.compile", "JAX", "CuPy", "eager"]
Row = dict[str, Any]


def table(heads: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(heads) - 1)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [heads, rule, *lines])


def best_peer(row: Row) -> float:
    return float(min(row["times"].get(peer, math.inf) for peer in PEERS))


def is_memory_bound(row: Row) -> bool:
    """A floor of a few microseconds says nothing: the launch or the arithmetic decides."""
    return bool(row["floor"] > 20)


def leading_cells(row: Row) -> list[str]:
    taken = row["times"]["cuda"]
    floor = [f"{row['floor']:.0f}", f"{taken / row['floor']:.2f}"] if is_memory_bound(row) else ["", ""]
    return [row["name"], f"{taken:.0f}", *floor]


def headline_cells(row: Row) -> list[str]:
    others = [f"{row['times'][name]:.0f}" if name in row["times"] else "" for name in ["opencl", *PEERS]]
    return [*leading_cells(row), *others, f"{best_peer(row) / row['times']['cuda']:.2f}"]


def chart(rows: list[Row], device: str) -> str:
    """Bars of each time over the floor."""
    left, unit, step, longest = 150, 110, 26, 5
    height = step * len(rows) + 70
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + unit * longest + 50}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="18" font-size="13">Time over the copy floor, {device}: '
        '<tspan fill="#1565c0">kgenc</tspan> and <tspan fill="#888">the best peer</tspan></text>',
    ]
    for number, row in enumerate(rows):
        top = 32 + step * number
        parts.append(f'<text x="{left - 8}" y="{top + 14}" text-anchor="end">{row["name"]}</text>')
        for offset, taken, colour in [(0, row["times"]["cuda"], "#1565c0"), (11, best_peer(row), "#aaa")]:
            width = round(min(taken / row["floor"], longest) * unit)
            parts.append(f'<rect x="{left}" y="{top + offset}" width="{width}" height="10" fill="{colour}"/>')
            parts.append(f'<text x="{left + width + 4}" y="{top + offset + 9}">{taken / row["floor"]:.2f}</text>')
    parts.append(f'<path d="M{left + unit} 28V{height - 34}" stroke="black" stroke-dasharray="3"/>')
    parts.append(f'<text x="{left + unit}" y="{height - 20}" text-anchor="middle">floor</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path, help="from run.py --peers --json")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    saved = json.loads(options.times.read_text())
    headline = [row for row in saved["rows"] if row["headline"]]
    heads = ["Workload", "CUDA", "Floor", "Over floor"]
    print(f"{saved['device']}, which copied {saved['rate'] / 1e6:.2f} TB/s. Times are in microseconds.\n")
    print(table([*heads, "OpenCL", *PEERS, "Best peer / CUDA"], [headline_cells(row) for row in headline]) + "\n")
    print(
        table(["Launch", "Microseconds"], [[name, f"{taken:.2f}"] for name, taken in saved["launches"].items()]) + "\n"
    )
    print(table(heads, [leading_cells(row) for row in saved["rows"] if not row["headline"]]))
    options.chart.write_text(chart([row for row in headline if is_memory_bound(row)], saved["device"]))


if __name__ == "__main__":
    main()
