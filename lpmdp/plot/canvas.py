"""What the plots share: axes, colours, and users' labels as harmless text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from lpmdp.core.errors import optional_import
from lpmdp.io.writing import label_text

# Okabe and Ito's palette, which readers with colour blindness can tell apart, and three more.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#555555"),
)
BLUE, RED, GREEN, PINK, ORANGE = COLOURS[:5]
FONT_SIZE = 13


def slide_axes(ax: Any, size: tuple[float, float] = (9, 5.2)) -> Any:
    """The user's axes as they are, or new ones with type large enough for a lecture hall."""
    if ax is None:
        pyplot = optional_import("matplotlib.pyplot", "plot")
        with pyplot.rc_context({"font.size": FONT_SIZE}):
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.tick_params(labelsize=FONT_SIZE - 1)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def font_size(ax: Any) -> float:
    """The size for further text, to match the axes' own labels."""
    return 0.9 * float(ax.xaxis.label.get_fontsize())


def as_text(label: Any, width: int = 24, lines: int = 2) -> str:
    """A label that fits the space, and that Matplotlib will not read as a formula.

    A long one loses its middle, since labels of one model tend to differ at an end.
    """
    text, room = " ".join(label_text(label).split()), width * lines
    while len(wrapped := textwrap.wrap(text, width)) > lines:
        text = f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
        room -= 2
    return "\n".join(wrapped).replace("$", r"\$")


def colours(count: int) -> list[Any]:
    """Distinct colours for a few things, and a scale for many."""
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(
        optional_import("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 1, count))
    )


def legend_inside(ax: Any) -> None:
    """A legend of a few labelled artists, where it covers least."""
    ax.legend(edgecolor="none", fontsize=font_size(ax))


def legend_beside(ax: Any, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
    """A legend that covers no data. Labels are passed apart, or a leading _ would hide one."""
    size = font_size(ax) * min(1.0, max(0.7, 16 / max(len(labels), 1)))
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": 1 + len(labels) // 25}
    ax.legend(
        handles, labels, title=title, frameon=False, fontsize=size, title_fontsize=size, **place
    )


def colour_bar(ax: Any, image: Any, label: str) -> Any:
    """A scale beside the axes, in their type size."""
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label(label, size=font_size(ax))
    bar.ax.tick_params(labelsize=font_size(ax))
    return bar


def label_ticks(axis: Any, labels: Any, most: int, width: int = 24) -> None:
    """Name positions 0, 1, 2, ... after the labels, skipping some if there are over `most`."""
    places = range(0, len(labels), -(-len(labels) // most))
    lines = 2 if len(places) <= 8 else 1
    axis.set_ticks(places, [as_text(labels[i], width, lines) for i in places])
