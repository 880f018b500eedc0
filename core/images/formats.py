"""Which files are images, by name and by their first bytes."""

import re

HEAD_BYTES = 512

# Pillow tries only these decoders. Others, such as EPS, would hand the file to another program.
DECODERS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM")

RAW_SUFFIXES = frozenset({
    ".arw", ".cr2", ".cr3", ".crw", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2",
    ".rwl", ".sr2", ".srw", ".3fr", ".iiq", ".dcr", ".erf", ".fff", ".kdc", ".mef", ".mos", ".mrw",
    ".ori", ".srf", ".x3f", ".gpr",
})  # fmt: skip
IMAGE_SUFFIXES = RAW_SUFFIXES | {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif",
    ".hif", ".tif", ".tiff", ".gif", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".pfm",
}  # fmt: skip
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_MICROSCOPE = ".czi .dm3 .dm4 .ims .lif .mrc .mrxs .nd2 .ndpi .oib .oif .oir .scn .svs .vsi .zvi"
_VIDEO = ".3gp .avi .flv .insv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .webm .wmv"
_OTHER = """
    .afphoto .ai .ari .bay .bpg .cap .dcm .dds .eip .emf .eps .exr .fits .hdp .hdr .icns .ico .j2k
    .jp2 .jpf .jpx .jxl .jxr .k25 .kra .mdc .ora .pcd .pct .pcx .pdf .pict .psb .psd .qoi .rwz .sgi
    .svg .tga .wdp .wmf .xcf
"""

# Files that someone may expect to see, so they are told why not.
UNSUPPORTED = {
    **dict.fromkeys(_MICROSCOPE.split(), "this microscope format is not read; export it as TIFF"),
    **dict.fromkeys(_VIDEO.split(), "videos are not supported"),
    **dict.fromkeys(_OTHER.split(), "this format is not supported; export it as JPEG or PNG"),
}

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n\x1a\n|RIFF....WEBP|GIF8[79]a|II[*+]\0|MM\0[*+]"
    rb"|....ftyp(?:avi[fs]|hei[cmsx]|hev[cmsx]|m[is]f1)"
    rb"|BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"
    rb"|P[1-6f]\s+(?:#[^\n]*\n\s*)*\d+\s+\d",
    re.DOTALL,
)


def looks_like_image(head: bytes) -> bool:
    """Whether a file that starts with these bytes is in a supported format."""
    return _SIGNATURE.match(head) is not None
