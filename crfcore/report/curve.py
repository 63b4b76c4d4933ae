"""A precision-recall curve as inline SVG, with a table of thresholds to choose from."""

import numpy as np

from crfcore.analysis.curve import Curve
from crfcore.report.page import table

SIDE, LEFT, TOP = 250, 45, 10  # of the plot, in the picture's units
MOST_POINTS = 400


def curve_markup(curve: Curve) -> str:
    if not len(curve.thresholds):
        return ""

    def point_at(threshold: float) -> int:
        """The last point whose entities all have at least this probability, or -1."""
        return int(np.searchsorted(-curve.thresholds, -threshold, side="right")) - 1

    def cells(threshold: float) -> list[str]:
        point = point_at(threshold)
        return [f"{threshold:.2f}", *(f"{scores[point]:.4f}" for scores in curve[1:])]

    # Rounded, a threshold can be typed in and gives just the scores that are shown.
    steps = [
        n / 100 for n in range(99, 0, -1) if n + 1 > 100 * curve.thresholds[-1] and point_at(n / 100) >= 0
    ]
    best = max(steps, key=lambda threshold: curve.f1[point_at(threshold)], default=None)
    shown = [threshold for threshold in steps if round(100 * threshold) % 10 == 0 or threshold == best]

    xs, ys = LEFT + SIDE * curve.recall, TOP + SIDE * (1 - curve.precision)
    drawn = np.unique(np.linspace(0, len(xs) - 1, MOST_POINTS).round().astype(int))
    parts = [_axes(), f'<polyline points="{" ".join(f"{xs[n]:.1f},{ys[n]:.1f}" for n in drawn)}"></polyline>']
    for threshold in shown:
        point = point_at(threshold)
        tip = "threshold {}: precision {}, recall {}, F1 {}".format(*cells(threshold))
        parts.append(
            f'<circle cx="{xs[point]:.1f}" cy="{ys[point]:.1f}" r="4" '
            f'class="{"best" if threshold == best else ""}"><title>{tip}</title></circle>'
        )
    picture = (
        f'<svg viewBox="0 0 {LEFT + SIDE + 15} {TOP + SIDE + 35}" role="img" '
        f'aria-label="Precision against recall">{"".join(parts)}</svg>'
    )
    title = "Thresholds" if best is None else f"Thresholds: F1 is best at {best:.2f}"
    scores = table(title, ["threshold", "precision", "recall", "f1-score"], [cells(t) for t in shown])
    return f"<div><h2>Precision against recall</h2>{picture}</div>\n{scores}"


def _axes() -> str:
    right, bottom = LEFT + SIDE, TOP + SIDE
    parts = [
        f'<text x="{LEFT + SIDE / 2}" y="{bottom + 32}" text-anchor="middle">recall</text>',
        f'<text transform="translate(12 {TOP + SIDE / 2}) rotate(-90)" text-anchor="middle">precision</text>',
    ]
    for tick in (0, 0.2, 0.4, 0.6, 0.8, 1):
        x, y = round(LEFT + SIDE * tick), round(bottom - SIDE * tick)
        parts.append(f'<path class="grid" d="M{x} {TOP}V{bottom}M{LEFT} {y}H{right}"></path>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{tick}</text>')
    return "".join(parts)
