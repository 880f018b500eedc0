"""The old names, until How it works has moved to ``slide``."""

from subsetlab.pages.widgets.teaching.slide import Slide as Stage
from subsetlab.pages.widgets.teaching.slide import chosen_view, kept
from subsetlab.pages.widgets.teaching.slide import slide_page as theatre

__all__ = ["Stage", "chosen_view", "kept", "theatre"]
