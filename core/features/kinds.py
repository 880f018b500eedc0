"""The kinds of features. A version changes whenever the numbers would."""

from dataclasses import dataclass

from subsetlab.core.errors import InputError


@dataclass(frozen=True)
class FeatureKind:
    name: str
    title: str
    version: str
    width: int
    parts: tuple[
        str, ...
    ] = ()  # kinds that are computed and cached apart, and joined in this order


KINDS = {
    kind.name: kind
    for kind in (
        FeatureKind("pixels", "Raw pixels", "1", 960),
        FeatureKind("classic", "Classic (HOG and colour)", "1", 1468),
        FeatureKind("dinov2", "DINOv2 (pretrained)", "1", 384),
        FeatureKind("quality", "Sharpness and exposure", "1", 3),
        FeatureKind("photo", "DINOv2, sharpness and exposure", "1", 387, ("dinov2", "quality")),
    )
}


def feature_kind(features: str | FeatureKind) -> FeatureKind:
    if isinstance(features, FeatureKind):
        return features
    if not isinstance(features, str) or features not in KINDS:
        raise InputError(f"Unknown features {features!r}. Choose from {', '.join(KINDS)}.")
    return KINDS[features]
