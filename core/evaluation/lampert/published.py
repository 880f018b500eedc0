"""The figures on the poster of Lampert's paper (NIPS 2011), by method."""


def _table(
    keys: tuple[str, ...], rows: dict[str, tuple[float, ...]]
) -> dict[str, dict[str, float]]:
    return {method: dict(zip(keys, row, strict=True)) for method, row in rows.items()}


HIERARCHY = _table(
    ("max_loss", "sum_loss", "mauc", "precision", "recall", "f1"),
    {
        "MLSP": (0.73, 1.59, 0.82, 0.40, 0.46, 0.42),
        "JKSE": (1.00, 1.91, 0.54, 0.14, 0.76, 0.23),
        "SSVM": (0.88, 3.86, 0.84, 0.24, 0.88, 0.37),
        "P-SSVM": (0.75, 1.11, 0.83, 0.48, 0.41, 0.44),
        "independent": (0.73, 1.07, 0.84, 0.61, 0.38, 0.46),
    },
)
DETECTION = _table(
    ("max_loss", "sum_loss", "precision", "recall", "f1"),
    {
        "MLSP": (0.66, 1.31, 0.60, 0.52, 0.46),
        "JKSE": (0.99, 7.29, 0.60, 0.16, 0.09),
        "SSVM": (0.93, 3.71, 0.79, 0.33, 0.21),
    },
)
