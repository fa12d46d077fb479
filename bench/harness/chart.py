"""Draws run times, relative to Stagecraft's, as an SVG bar chart."""

import math
from xml.sax.saxutils import escape

from .report import OURS, figure

COLOURS = {OURS: "#0072b2", "clang": "#e69f00", "weval": "#009e73"}
OTHER_COLOUR = "#8a8a8a"
WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 760, 240, 60, 60, 16, 10


def label(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def draw_chart(title: str, bars: dict[str, dict[str, float]]) -> str:
    groups = {
        workload: {name: taken / seconds[OURS] for name, taken in seconds.items()}
        for workload, seconds in bars.items()
    }
    ratios = [value for group in groups.values() for value in group.values()]
    low = math.floor(math.log10(min(ratios) / 2))
    high = max(math.ceil(math.log10(max(ratios))), 1)
    height = TOP + ROW * len(ratios) + GAP * len(groups)

    def position(value: float) -> float:
        return LEFT + (math.log10(value) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="sans-serif" font-size="12" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        label(10, 22, title, 'font-size="14" font-weight="bold"'),
    ]
    for power in range(low, high + 1):
        x = position(10**power)
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{height - GAP}" stroke="#ddd"/>')
        parts.append(label(x, TOP - 12, f"{10**power:g}×", 'text-anchor="middle"'))
    y = TOP
    for workload, group in groups.items():
        parts.append(label(10, y + 11, workload, 'font-weight="bold"'))
        for name, value in group.items():
            parts.append(label(LEFT - 8, y + 11, name, 'text-anchor="end"'))
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{position(value) - LEFT:.0f}" '
                f'height="{ROW - 3}" fill="{COLOURS.get(name, OTHER_COLOUR)}"/>'
            )
            parts.append(label(position(value) + 5, y + 11, f"{figure(value)}×"))
            y += ROW
        y += GAP
    return "\n".join([*parts, "</svg>\n"])
