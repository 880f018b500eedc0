"""Star ratings in XMP sidecars, set without disturbing anything else that a sidecar holds."""

from xml.dom import minidom
from xml.parsers.expat import ExpatError

from subsetlab.core.errors import InputError

REJECTED = -1
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_XMP = "http://ns.adobe.com/xap/1.0/"
_OURS = "urn:subsetlab:xmp:1"  # repeats the rating that we wrote, to tell it from a person's
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>""".encode()


def with_rating(sidecar: bytes, rating: int, overrule: bool = False) -> bytes:
    """The sidecar, which may be empty, with this rating; 0 takes back a rating of ours.

    A rating given in another program stands, unless it is overruled.
    """
    try:
        document = minidom.parseString(sidecar if sidecar.strip() else _EMPTY)
    except (ExpatError, ValueError, LookupError) as error:
        raise InputError(f"it is not readable XMP ({error})") from error
    descriptions = [
        node
        for node in document.getElementsByTagNameNS(_RDF, "Description")
        if getattr(node.parentNode, "localName", "") == "RDF"
    ]
    if not descriptions:
        raise InputError("it is not readable XMP (it describes nothing)")
    now, ours = (_value(descriptions, namespace) for namespace in (_XMP, _OURS))
    foreign = _text(now) not in ("", "0", _text(ours))
    if not rating and (foreign or ours is None):
        return sidecar
    if foreign and not overrule:
        raise InputError("the rating given in another program was kept")
    for node, prefix, namespace in ((now, "xmp", _XMP), (ours, "subsetlab", _OURS)):
        if node is not None:
            node.nodeValue = str(rating)
        else:
            descriptions[0].setAttribute(f"xmlns:{prefix}", namespace)
            descriptions[0].setAttributeNS(namespace, f"{prefix}:Rating", str(rating))
    return _written(document)


def _written(document: minidom.Document) -> bytes:
    # Before Python 3.13, minidom writes a line break in an attribute as it is, and it would be
    # read back as a space. No XML holds a NUL, so that can stand in for the escape's ampersand.
    for element in document.getElementsByTagName("*"):
        for attribute in element.attributes.values():
            attribute.value = attribute.value.translate({c: f"\0#{c};" for c in b"\t\n\r"})
    return "".join(f"{node.toxml()}\n" for node in document.childNodes).replace("\0", "&").encode()


def _text(node: minidom.Attr | minidom.Text | None) -> str:
    return "" if node is None else str(node.nodeValue).strip()


def _value(
    descriptions: list[minidom.Element], namespace: str
) -> minidom.Attr | minidom.Text | None:
    """The node that holds a rating, which programs write as an attribute or as an element."""
    for description in descriptions:
        if (attribute := description.getAttributeNodeNS(namespace, "Rating")) is not None:
            return attribute
        for element in description.getElementsByTagNameNS(namespace, "Rating"):
            if not isinstance(text := element.firstChild, minidom.Text):
                element.appendChild(text := minidom.Text())
                text.data = ""
            return text
    return None
