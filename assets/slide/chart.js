// <plotly-chart figure="JSON"> draws a figure to fill its box, in the slide's font and colour.

let plotly;

function loadPlotly() {
  return (plotly ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: "/_slide/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => (plotly = undefined); // the next chart tries again
    document.head.append(script);
  }));
}

class PlotlyChart extends HTMLElement {
  static observedAttributes = ["figure"];

  constructor() {
    super();
    // Plotly's own style sheet does not reach into a shadow root.
    this.attachShadow({ mode: "open" }).innerHTML =
      "<style>:host > div, .main-svg { position: absolute; top: 0; left: 0 }</style><div></div>";
    this.plot = this.shadowRoot.lastChild;
    new ResizeObserver(() => this.draw()).observe(this);
  }

  attributeChangedCallback() {
    this.draw();
  }

  async draw() {
    const Plotly = await loadPlotly();
    const { clientWidth: width, clientHeight: height } = this;
    if (!width || !height) return;
    const { data, layout } = JSON.parse(this.getAttribute("figure"));
    const { color, fontFamily: family, fontSize } = getComputedStyle(this);
    const font = { color, family, size: parseFloat(fontSize) };
    Plotly.react(this.plot, data, { ...layout, width, height, font }, { staticPlot: true });
  }
}

if (!customElements.get("plotly-chart")) customElements.define("plotly-chart", PlotlyChart);

