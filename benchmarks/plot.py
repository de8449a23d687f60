"""The ratios in the tables of docs/performance.md, as bars beside their targets."""

import math
import re
from html import escape

_ROW = re.compile(r"^\| ([^|]+) \|[^|]+\| ([^|]+) \|[^|]+\| ([\d.]+)x \| ([\d.]+)x \| (\S+) \|$", re.MULTILINE)
_LEFT, _WIDTH, _STEP, _TOP = 560, 380, 24, 34


def plot(page: str) -> str:
    rows = [row for row in _ROW.findall(page) if float(row[3]) > 1]
    largest = max([10, *(float(figure) for row in rows for figure in row[2:4])])

    def x(ratio: float) -> int:
        return round(_LEFT + _WIDTH * math.log(max(ratio, 1)) / math.log(largest))

    height = _TOP + _STEP * len(rows) + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="1000" height="{height}" style="font: 12px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="18" font-weight="bold">Times better than the peer. A black mark is the target.</text>',
    ]
    for tick in (each for each in (1, 2, 5, 10, 20, 50, 100, 200) if each <= largest):
        parts.append(f'<path d="M{x(tick)} {_TOP}V{height - 26}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{height - 10}" text-anchor="middle" fill="#555">{tick}x</text>')
    for index, (work, peer, ratio, target, met) in enumerate(rows):
        y, end, mark = _TOP + index * _STEP, x(float(ratio)), x(float(target))
        label = escape(f"{work} / {peer}".replace("`", ""))
        colour = "#2a7ab0" if met == "yes" else "#d9822b"
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{_LEFT}" y="{y + 4}" width="{end - _LEFT}" height="15" fill="{colour}"/>',
            f'<path d="M{mark} {y + 1}v21" stroke="black" stroke-width="2"/>',
            f'<text x="{max(end, mark) + 6}" y="{y + 15}">{float(ratio):.1f}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
