"""The kinds of features. A version changes whenever the numbers would."""

from dataclasses import dataclass, replace

from subsetlab.core.errors import InputError


@dataclass(frozen=True)
class FeatureKind:
    name: str
    title: str
    version: str
    width: int
    parts: tuple[str, ...] = ()  # kinds that are cached apart, and joined in this order
    exact: "FeatureKind | None" = None  # what this approximates; its cached vectors come first


EXACT_DINOV2 = FeatureKind("dinov2", "DINOv2 (pretrained)", "1", 384)
KINDS = {
    kind.name: kind
    for kind in (
        FeatureKind("pixels", "Raw pixels", "1", 960),
        FeatureKind("classic", "Classic (HOG and colour)", "1", 1468),
        replace(EXACT_DINOV2, version="2", exact=EXACT_DINOV2),
        FeatureKind("quality", "Sharpness and exposure", "1", 3),
        FeatureKind("photo", "DINOv2, sharpness and exposure", "1", 387, ("dinov2", "quality")),
    )
}
STORED = (EXACT_DINOV2, *KINDS.values())  # every kind that a saved file may name


def feature_kind(features: str | FeatureKind) -> FeatureKind:
    if isinstance(features, FeatureKind):
        return features
    if not isinstance(features, str) or features not in KINDS:
        raise InputError(f"Unknown features {features!r}. Choose one of: {', '.join(KINDS)}.")
    return KINDS[features]


def stored_kind(name: str, version: str) -> FeatureKind | None:
    return next((kind for kind in STORED if (kind.name, kind.version) == (name, version)), None)
