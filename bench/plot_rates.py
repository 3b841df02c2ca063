"""Draws rate over time, a panel for each scenario: python plot_rates.py FILE < JSON

The object maps each title to `best`, `change_at` and `curves`, which maps each name to its seconds
and rates. It runs in the environment `matplotlib`.
"""

import json
import math
import sys

from matplotlib import pyplot

COLUMNS = 3
COLOURS = {"Feedline": "#0072b2", "tf.data": "#e69f00", "MindSpore": "#009e73"}


def main() -> None:
    panels = json.load(sys.stdin)
    # Text stays text and ids are fixed, so the file is small and the same for the same figures.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rates", "font.size": 8})
    rows = math.ceil(len(panels) / COLUMNS)
    figure = pyplot.figure(figsize=(9, 2 * rows + 0.5), layout="constrained")
    lines = {}
    for number, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=title)
        start, end = panel["change_at"], panel["curves"]["Feedline"][0][-1]
        lines["best fixed setting"] = axes.hlines(
            panel["best"], start, end, "black", "dashed", lw=1
        )
        for name, (seconds, rates) in reversed(panel["curves"].items()):
            (lines[name],) = axes.plot(seconds, rates, color=COLOURS[name])
        if start:
            axes.axvline(start, color="grey", linestyle="dotted")
        axes.set_xlim(0, end)
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.locator_params(nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("seconds")
    figure.supylabel("samples/s")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(sys.argv[1], metadata={"Date": None})


if __name__ == "__main__":
    main()
