"""The route from which a slide fetches plotly.js. Streamlit keeps its own copy to itself."""

from importlib.resources import files

from starlette.responses import FileResponse
from starlette.routing import Route

_SCRIPT = str(files("plotly") / "package_data" / "plotly.min.js")
PLOTLY_ROUTE = Route("/_slide/plotly.min.js", lambda request: FileResponse(_SCRIPT))
