"""What all plots share: their look, and how they and users' text get into the page."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go
from markupsafe import Markup
from plotly.subplots import make_subplots

INK, MUTED, FAINT, RULE = "#1c2430", "#5d6877", "#b6bec9", "#e9ecf0"
COLOURS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#8c6d31"
"""The first six are Okabe and Ito's, which readers who are colour-blind can tell apart."""
BLUE, ORANGE, GREEN, PINK, RED = COLOURS[:5]

_AXIS = {
    "gridcolor": RULE,
    "linecolor": FAINT,
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8, "font": {"size": 13}},
}
_LOOK = go.layout.Template(
    layout={
        "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "colorway": COLOURS,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
        "margin": {"l": 10, "r": 10, "t": 40, "b": 10},
    }
)
_CONFIG = {
    "displaylogo": False,
    "showSendToCloud": False,
    "modeBarButtonsToRemove": ["select2d", "lasso2d"],
    "toImageButtonOptions": {"format": "svg"},
}


def plain(text: str) -> str:
    """Plotly reads tags in every label."""
    return html.escape(text, quote=False)


def single(height: int) -> go.Figure:
    return go.Figure(layout={"template": _LOOK, "height": height})


def panels(count: int, height: int, titles: Sequence[str] = (), *, shared_y: bool = False) -> go.Figure:
    figure = make_subplots(
        cols=count,
        subplot_titles=[plain(title) for title in titles],
        shared_yaxes=shared_y,
        horizontal_spacing=0.04 if shared_y else 0.075,
    )
    return figure.update_annotations(font_size=14, yshift=4).update_layout(template=_LOOK, height=height)


def embedded(figure: go.Figure, name: str) -> Markup:
    return Markup(figure.to_html(_CONFIG, include_plotlyjs=False, full_html=False, div_id=f"plot-{name}"))
