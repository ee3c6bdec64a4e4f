"""Encode pages as a PDF with selectable text.

ComfyUI has no PDF library, and Pillow's writer stores a page as one image.
"""

import zlib
from collections.abc import Sequence

from ..images.font import FONT_PATH, load_glyph_ids, measure_text
from ..images.preprocessing import Colour
from .bitmap import CompressedImage
from .page import Bitmap, Page, Rectangle, TextLine

_CATALOG_ID, _PAGES_ID = 1, 2
_FONT_NAME = "/DejaVuSans"
_FONT_METRICS = (
    "/FontBBox[-1021 -463 1793 1232]/ItalicAngle 0/Ascent 928/Descent -236/CapHeight 729"
)


def encode_pdf(pages: Sequence[Page]) -> bytes:
    writer = _PdfWriter()
    lines = [e.text for page in pages for e in page.elements if isinstance(e, TextLine)]
    font = writer.add_font(sorted(set("".join(lines))))
    return writer.finish([writer.add_page(page, font) for page in pages])


class _PdfWriter:
    """Each `add_` method returns a reference to the new object, such as "3 0 R"."""

    def __init__(self) -> None:
        self._objects = [b"", b""]  # `finish` fills in the catalog and the page tree
        self._image_references: dict[CompressedImage, str] = {}  # pages share images

    def add_object(self, entries: str, stream: bytes | None = None) -> str:
        if stream is None:
            self._objects.append(f"<<{entries}>>".encode("ascii"))
        else:
            header = f"<<{entries}/Length {len(stream)}>>\nstream\n".encode("ascii")
            self._objects.append(header + stream + b"\nendstream")
        return f"{len(self._objects)} 0 R"

    def add_compressed(self, stream: bytes, entries: str = "") -> str:
        return self.add_object(f"{entries}/Filter/FlateDecode", zlib.compress(stream, 3))

    def add_font(self, characters: Sequence[str]) -> str:
        data, glyph_ids = FONT_PATH.read_bytes(), load_glyph_ids()
        file = self.add_compressed(data, f"/Length1 {len(data)}")
        descriptor = self.add_object(
            f"/Type/FontDescriptor/FontName{_FONT_NAME}/Flags 32{_FONT_METRICS}/StemV 80"
            f"/FontFile2 {file}"
        )
        widths = " ".join(f"{glyph_ids[c]}[{1000 * measure_text(c):.0f}]" for c in characters)
        glyphs = self.add_object(
            f"/Type/Font/Subtype/CIDFontType2/BaseFont{_FONT_NAME}/FontDescriptor {descriptor}"
            "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
            f"/CIDToGIDMap/Identity/W[{widths}]"
        )
        mappings = "".join(
            f"1 beginbfchar {_encode_text(c)} <{c.encode('utf-16-be').hex()}> endbfchar\n"
            for c in characters
        )
        cmap = (
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /Text def\n"
            f"/CMapType 2 def 1 begincodespacerange <0000> <ffff> endcodespacerange\n{mappings}"
            "endcmap CMapName currentdict /CMap defineresource pop end end"
        )
        return self.add_object(
            f"/Type/Font/Subtype/Type0/BaseFont{_FONT_NAME}/Encoding/Identity-H"
            f"/DescendantFonts[{glyphs}]/ToUnicode {self.add_compressed(cmap.encode('ascii'))}"
        )

    def add_image(self, image: CompressedImage) -> str:
        if image not in self._image_references:
            entries = (
                f"/Type/XObject/Subtype/Image/Width {image.size[0]}/Height {image.size[1]}"
                "/BitsPerComponent 8/Interpolate true/ColorSpace"
            )
            alpha = self.add_object(f"{entries}/DeviceGray/Filter/FlateDecode", image.alpha)
            entries += f"/DeviceRGB/SMask {alpha}/Filter/DCTDecode"
            self._image_references[image] = self.add_object(entries, image.jpeg)
        return self._image_references[image]

    def add_page(self, page: Page, font: str) -> str:
        operations, images = [], []
        for index, element in enumerate(page.elements):
            if isinstance(element, TextLine):
                position = f"{element.left:.2f} {page.height - element.baseline:.2f} Td"
                text = f"/Font {element.size:g} Tf {position} {_encode_text(element.text)} Tj"
                operations.append(f"{_set_colour(element.colour)} BT {text} ET")
                continue
            left, top, width, height = element.box
            origin = f"{left:.2f} {page.height - top - height:.2f}"
            if isinstance(element, Rectangle):
                rectangle = f"{origin} {width:.2f} {height:.2f} re f"
                operations.append(f"{_set_colour(element.colour)} {rectangle}")
            elif isinstance(element, Bitmap):
                images.append(f"/Image{index} {self.add_image(element.image)}")
                operations.append(f"q {width:.2f} 0 0 {height:.2f} {origin} cm /Image{index} Do Q")
        contents = self.add_compressed("\n".join(operations).encode("ascii"))
        return self.add_object(
            f"/Type/Page/Parent {_PAGES_ID} 0 R/MediaBox[0 0 {page.width} {page.height}]"
            f"/Resources<</Font<</Font {font}>>/XObject<<{''.join(images)}>>>>/Contents {contents}"
        )

    def finish(self, pages: Sequence[str]) -> bytes:
        page_tree = f"<</Type/Pages/Kids[{' '.join(pages)}]/Count {len(pages)}>>"
        self._objects[_PAGES_ID - 1] = page_tree.encode("ascii")
        self._objects[_CATALOG_ID - 1] = b"<</Type/Catalog/Pages %d 0 R>>" % _PAGES_ID
        content = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n")
        size = len(self._objects) + 1
        cross_references = [b"xref\n0 %d\n0000000000 65535 f \n" % size]
        for object_id, body in enumerate(self._objects, 1):
            cross_references.append(b"%010d 00000 n \n" % len(content))
            content += b"%d 0 obj\n%s\nendobj\n" % (object_id, body)
        trailer = b"trailer\n<</Size %d/Root %d 0 R>>\n" % (size, _CATALOG_ID)
        content += b"".join(cross_references) + trailer + b"startxref\n%d\n%%%%EOF\n" % len(content)
        return bytes(content)


def _encode_text(text: str) -> str:
    """Glyph ids in hexadecimal, so no character of `text` can be read as an operator."""
    return "<" + "".join(f"{load_glyph_ids()[character]:04x}" for character in text) + ">"


def _set_colour(colour: Colour) -> str:
    return " ".join(f"{value / 255:.4f}" for value in colour) + " rg"
