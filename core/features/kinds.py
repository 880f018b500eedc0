"""The kinds of features. A version changes whenever the numbers would."""

from dataclasses import dataclass, replace

from subsetlab.core.errors import InputError


@dataclass(frozen=True)
class FeatureKind:
    name: str
    title: str
    version: str
    width: int
    joins: tuple["FeatureKind", ...] = ()  # kinds that are cached apart, and joined in this order
    exact: "FeatureKind | None" = None  # the same network in floating point
    without_text: str = ""  # the name of the kind that SigLIP 2's columns follow
    text_scale: float = 1.0  # the length of SigLIP 2's vector, to vary about as much as the rest

    @property
    def parts(self) -> tuple["FeatureKind", ...]:
        """The kinds that are computed and cached, in the order of their columns."""
        return self.joins or (self,)

    @property
    def text_columns(self) -> slice | None:
        """Where SigLIP 2's image vector lies, in which texts are directions."""
        last = self.parts[-1]
        return slice(self.width - last.width, self.width) if last.name == SIGLIP2.name else None

    @property
    def groups(self) -> tuple[int, ...]:
        """The widths of the runs of columns that a learner should scale and weigh apart."""
        return (self.width - SIGLIP2.width, SIGLIP2.width) if self.without_text else (self.width,)

    def has(self, name: str) -> bool:
        """Whether one of the parts has this name."""
        return any(part.name == name for part in self.parts)


def _joined(name: str, title: str, *parts: FeatureKind) -> FeatureKind:
    return FeatureKind(name, title, "1", sum(part.width for part in parts), parts)


def _with_siglip2(kind: FeatureKind, title: str, scale: float) -> FeatureKind:
    joined = _joined(f"{kind.name}+siglip2", title, *kind.parts, SIGLIP2)
    return replace(joined, without_text=kind.name, text_scale=scale)


PIXELS = FeatureKind("pixels", "Raw pixels", "1", 960)
CLASSIC = FeatureKind("classic", "Classic (HOG and colour)", "1", 1468)
EXACT_DINOV2 = FeatureKind("dinov2", "DINOv2 (pretrained)", "1", 384)
DINOV2 = replace(EXACT_DINOV2, version="2", exact=EXACT_DINOV2)
EXACT_SIGLIP2 = FeatureKind("siglip2", "SigLIP 2 (pretrained)", "1", 768)
SIGLIP2 = replace(EXACT_SIGLIP2, version="2", exact=EXACT_SIGLIP2)
FIRST_QUALITY = FeatureKind("quality", "Sharpness and exposure", "1", 3)
QUALITY = replace(FIRST_QUALITY, version="2")
WITH_QUALITY = _joined("dinov2+quality", "DINOv2, sharpness and exposure", DINOV2, QUALITY)
KINDS = {
    kind.name: kind
    for kind in (
        PIXELS,
        CLASSIC,
        DINOV2,
        SIGLIP2,
        QUALITY,
        WITH_QUALITY,
        _with_siglip2(CLASSIC, "Classic and SigLIP 2", 12),
        _with_siglip2(DINOV2, "DINOv2 and SigLIP 2", 64),
        _with_siglip2(WITH_QUALITY, "DINOv2, SigLIP 2, sharpness and exposure", 64),
        _joined("photo", "DINOv2, earlier sharpness and exposure", DINOV2, FIRST_QUALITY),
    )
}
# Every kind that a saved file may name.
STORED = (EXACT_DINOV2, EXACT_SIGLIP2, FIRST_QUALITY, *KINDS.values())


def feature_kind(features: str | FeatureKind) -> FeatureKind:
    if isinstance(features, FeatureKind):
        return features
    if not isinstance(features, str) or features not in KINDS:
        raise InputError(f"Unknown features {features!r}. Choose one of: {', '.join(KINDS)}.")
    return KINDS[features]


def kind_with_text(width: int) -> FeatureKind | None:
    """The kind of this width that can be compared with text, if there is one."""
    return next(
        (kind for kind in KINDS.values() if kind.text_columns and kind.width == width), None
    )


def stored_kind(name: str, version: str) -> FeatureKind | None:
    return next((kind for kind in STORED if (kind.name, kind.version) == (name, version)), None)
