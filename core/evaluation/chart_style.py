"""One look for every Plotly figure, on light and dark pages and on a phone."""

import plotly.graph_objects as go

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A800")
BASELINE_COLOUR = "#8C8C8C"
_RULING = "rgba(128, 128, 128, 0.25)"


def styled(figure: go.Figure, x_title: str = "", y_title: str = "") -> go.Figure:
    """Apply the look in place. The title belongs to the page, where it can wrap."""
    figure.update_layout(
        template="none",
        colorway=COLOURS,
        paper_bgcolor="rgba(0, 0, 0, 0)",
        plot_bgcolor="rgba(0, 0, 0, 0)",
        font={"family": "system-ui, sans-serif", "size": 13},
        height=figure.layout.height or 380,
        margin={"l": 8, "r": 8, "t": 32, "b": 8},
        legend={"orientation": "h", "x": 0, "y": 1.06, "yanchor": "bottom"},
    )
    figure.update_xaxes(automargin=True, gridcolor=_RULING, zerolinecolor=_RULING)
    figure.update_yaxes(automargin=True, gridcolor=_RULING, zerolinecolor=_RULING)
    if x_title:
        figure.update_xaxes(title={"text": x_title, "standoff": 8})
    if y_title:
        figure.update_yaxes(title={"text": y_title, "standoff": 12})
        figure.update_layout(margin_l=60)
    return figure
