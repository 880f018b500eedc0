from contextlib import contextmanager

import numpy as np
from huggingface_hub import constants
from PIL import Image

from support.images import serving


def pattern():
    """The picture that the reference vectors are of."""
    y, x = np.indices((200, 311))
    return Image.fromarray(
        np.dstack([x * y // 97, 3 * x, (x // 20 + y // 30) % 2 * 200]).astype("u1")
    )


def local_hub(monkeypatch, folder):
    """Empties the Hub's caches and goes offline. Returns a context in which it is served here."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(folder / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 86_400)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    @contextmanager
    def online(respond):
        with serving(respond) as address, monkeypatch.context() as patch:
            template = address + "/{repo_id}/resolve/{revision}/{filename}"
            patch.setattr(constants, "ENDPOINT", address)
            patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            patch.setattr(constants, "HF_HUB_OFFLINE", False)
            yield

    return online
