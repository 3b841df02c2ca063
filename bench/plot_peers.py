"""Draws each contender's best rate in a page's first table: python plot_peers.py PAGE FILE

It runs in the environment `matplotlib`.
"""

import re
import sys
from pathlib import Path

from matplotlib import pyplot

ROW = re.compile(r"^\| (\S+)[^|]*\| ([\d,]+) \|", re.MULTILINE)
COLOURS = {"Feedline": "#0072b2", "libjpeg-turbo": "#dddddd"}


def main() -> None:
    page, file = sys.argv[1:]
    table = next(part for part in Path(page).read_text().split("\n\n") if part.startswith("|"))
    rows = sorted((int(rate.replace(",", "")), name) for name, rate in ROW.findall(table))
    best = {name: rate for rate, name in rows}
    names = sorted(best, key=best.__getitem__)

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "peers", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(6.4, 2.8), layout="constrained")
    colours = [COLOURS.get(name, "#999999") for name in names]
    bars = axes.barh(names, [best[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_title("JPEG to augmented 224 px batches, photos a second", loc="left")
    axes.set_xticks([])
    axes.tick_params(left=False)
    axes.margins(x=0.08, y=0.01)
    axes.spines[:].set_visible(False)
    figure.savefig(file, metadata={"Date": None})


if __name__ == "__main__":
    main()
