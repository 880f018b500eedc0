"""Star ratings in XMP sidecars, set without disturbing anything else that a sidecar holds."""

from collections.abc import Mapping
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL import ExifTags

from subsetlab.core.errors import InputError
from subsetlab.core.images.metadata import RDF, XMP, Metadata, xmp_properties

REJECTED = -1
_MEDIA = "http://ns.adobe.com/xmp/1.0/DynamicMedia/"
_OURS = "urn:subsetlab:xmp:1"
_PREFIXES = {XMP: "xmp", _MEDIA: "xmpDM", _OURS: "subsetlab"}
_RATING = f"{{{XMP}}}Rating"
_PICK, _GOOD = f"{{{_MEDIA}}}pick", f"{{{_MEDIA}}}good"  # Lightroom's flags
# What each question gave, as "uid=5 uid=-1", and the rating that was there before.
_GIVEN, _REPLACED = f"{{{_OURS}}}Given", f"{{{_OURS}}}Replaced"
# What earlier releases gave. It has to go: darktable takes any property of this name for the stars.
_GIVEN_EARLIER = f"{{{_OURS}}}Rating"
_DARKTABLE = "{http://darktable.sf.net/}"
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>""".encode()


def rating_inside(metadata: Metadata) -> int:
    """The rating that a person gave within an image file, or 0."""
    return _persons(metadata.xmp) or _number(metadata.exif.get(ExifTags.Base.Rating))


def persons_rating(sidecar: bytes) -> int:
    """The rating that a person gave in another program, even if ours has replaced it; or 0."""
    return _persons(xmp_properties(sidecar))


def is_flagged_as_pick(sidecar: bytes) -> bool:
    return _flag(xmp_properties(sidecar)) > 0


def with_rating(
    sidecar: bytes, question: str, rating: int, overrule: bool = False, inside: int = 0
) -> bytes:
    """The sidecar, which may be empty, with this question's rating; 0 takes that back.

    It shows the highest rating that any question gave, unless this one is to ``overrule`` them.
    With none left, it shows what it did before, or else the rating ``inside`` the photograph.
    """
    properties = xmp_properties(sidecar)
    given, now = _given(properties), _number(properties.get(_RATING))
    # A rating of an earlier release may be another question's, but must not hide a person's.
    if not rating and question not in given and not (inside and "" in given):
        return sidecar
    ours_shown = _is_ours(properties)
    replaced = _number(properties.get(_REPLACED)) if ours_shown else _persons(properties) or now
    others = {} if overrule and rating else given
    given = {uid: stars for uid, stars in others.items() if uid not in (question, "")}
    given |= {question: rating} if rating else {}
    changes: dict[str, object] = {
        _GIVEN: " ".join(f"{uid}={stars}" for uid, stars in sorted(given.items())) or None,
        _REPLACED: replaced if given and replaced else None,
        _GIVEN_EARLIER: None,
    }
    if rating or ours_shown:
        changes[_RATING] = shown = max(given.values(), default=replaced or inside)
        if shown == REJECTED:
            changes |= {_PICK: -1, _GOOD: "false"}
        elif _flag(properties) < 0:
            changes |= {_PICK: 0, _GOOD: None}
    wanted = {name: None if value is None else str(value) for name, value in changes.items()}
    if all(properties.get(name) == value for name, value in wanted.items()):
        return sidecar
    return _changed(sidecar if sidecar.strip() else _EMPTY, wanted)


def _persons(properties: Mapping[str, str]) -> int:
    ours = _is_ours(properties)
    if _flag(properties) < 0 and max(_given(properties).values(), default=0) != REJECTED:
        return REJECTED
    rating = _number(properties.get(_REPLACED if ours else _RATING))
    # darktable gives one star to all that it imports. One put in place of our rating is meant.
    imported = any(name.startswith(_DARKTABLE) for name in properties)
    return 0 if rating == 1 and imported and (ours or not _given(properties)) else rating


def _is_ours(properties: Mapping[str, str]) -> bool:
    """Whether the rating is still the one that we wrote."""
    given = _given(properties)
    return bool(given) and _number(properties.get(_RATING)) == max(given.values())


def _given(properties: Mapping[str, str]) -> dict[str, int]:
    """By question. Earlier releases named none."""
    pairs = [entry.partition("=")[::2] for entry in properties.get(_GIVEN, "").split()]
    pairs.append(("", properties.get(_GIVEN_EARLIER, "")))
    return {uid: _number(stars) for uid, stars in pairs if _number(stars)}


def _flag(properties: Mapping[str, str]) -> int:
    """1 for a pick, -1 for a reject, and 0 for neither."""
    good = properties.get(_GOOD, "").lower()
    return _number(properties.get(_PICK)) or {"true": 1, "false": -1}.get(good, 0)


def _number(value: object) -> int:
    try:
        return round(float(str(value)))
    except (ValueError, OverflowError):
        return 0


def _changed(sidecar: bytes, values: Mapping[str, str | None]) -> bytes:
    """With these properties set, or removed for None. Each may be an attribute or an element."""
    try:
        document = minidom.parseString(sidecar)
    except (ExpatError, ValueError, LookupError) as error:
        raise InputError(f"its sidecar is not readable XMP ({error})") from error
    descriptions = [
        node
        for node in document.getElementsByTagNameNS(RDF, "Description")
        if getattr(node.parentNode, "localName", "") == "RDF"
    ]
    if not descriptions:
        raise InputError("its sidecar is not readable XMP (it describes nothing)")
    for full_name, value in values.items():
        namespace, name = full_name[1:].split("}")
        for description in descriptions:
            if description.hasAttributeNS(namespace, name):
                description.removeAttributeNS(namespace, name)
            for element in description.getElementsByTagNameNS(namespace, name):
                if element.parentNode is description:
                    description.removeChild(element)
        if value is not None:
            descriptions[0].setAttribute(f"xmlns:{_PREFIXES[namespace]}", namespace)
            descriptions[0].setAttributeNS(namespace, f"{_PREFIXES[namespace]}:{name}", value)
    return _written(document)


def _written(document: minidom.Document) -> bytes:
    # Before Python 3.13, minidom writes a line break in an attribute as it is, and it would be
    # read back as a space. No XML holds a NUL, so that can stand in for the escape's ampersand.
    for element in document.getElementsByTagName("*"):
        for attribute in element.attributes.values():
            attribute.value = attribute.value.translate({c: f"\0#{c};" for c in b"\t\n\r"})
    return "".join(f"{node.toxml()}\n" for node in document.childNodes).replace("\0", "&").encode()
