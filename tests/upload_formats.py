"""Builders of uploads in each supported format, from the printed specimen."""

import io
import struct
import zipfile

from PIL import Image, ImageOps

from tests.specimens import ROOT, encode_image, load_printed_check

# The printed specimen rotated by 90°, with a rotation tag. It is stored as a file because pi_heif
# cannot encode.
HEIC_PATH = ROOT / "tests/data/specimen-printed.heic"
SPECIMEN_PAYEE_BOX = (170, 205, 860, 245)


def make_zip(entries, compression=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return data.getvalue()


def make_oversized_zip():
    """Return a ZIP file whose directory declares an entry of 600,000,000 bytes."""
    data = bytearray(make_zip({"scan.tif": b"x"}))
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 600_000_000)
    return bytes(data)


def make_old_jpeg_tiff(image, is_header_separate=False):
    """Return a TIFF of compression 6, whose strip is a whole JPEG or only its scan data."""
    jpeg = encode_image(image, "JPEG", quality=90)
    scan_offset = jpeg.index(b"\xff\xda") + 10 if is_header_separate else 0
    tags = {256: image.width, 257: image.height, 258: 8, 259: 6, 262: 1 if image.mode == "L" else 6}
    tags |= {273: 8 + scan_offset, 277: len(image.mode), 278: image.height}
    tags |= {279: len(jpeg) - scan_offset, 512: 1, 513: 8, 514: scan_offset or len(jpeg)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = struct.pack("<2sHI", b"II", 42, 8 + len(jpeg))
    return header + jpeg + struct.pack("<H", len(tags)) + directory + bytes(4)


def make_pdf(*objects, trailer=b""):
    """Return a PDF of `objects`, numbered from 1. The first is the catalog."""
    data, offsets = b"%PDF-1.7\n", []
    for number, body in enumerate(objects, 1):
        offsets.append(len(data))
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    table += b"".join(b"%010d 00000 n \n" % offset for offset in offsets)
    table += b"trailer<</Size %d/Root 1 0 R%b>>\n" % (len(objects) + 1, trailer)
    return data + table + b"startxref\n%d\n%%%%EOF\n" % len(data)


def make_pdf_stream(dictionary, content):
    return b"<<%b/Length %d>>stream\n%b\nendstream" % (dictionary, len(content), content)


def make_form_pdf(has_appearance=True):
    """Return the printed specimen at 200 dpi, with its payee in a form field."""
    image = load_printed_check()
    image.paste(255, SPECIMEN_PAYEE_BOX)
    resources = b"<</Font<</Helv<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return make_pdf(
        b"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[6 0 R]/DR%b>>>>" % resources,
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 432 198]/Contents 4 0 R/Annots[6 0 R]"
        b"/Resources<</XObject<</Scan 5 0 R>>>>>>",
        make_pdf_stream(b"", b"432 0 0 198 0 0 cm /Scan Do"),
        make_pdf_stream(
            b"/Subtype/Image/Width 1200/Height 550/ColorSpace/DeviceGray/BitsPerComponent 8"
            b"/Filter/DCTDecode",
            encode_image(image, "JPEG", quality=90),
        ),
        b"<</Type/Annot/Subtype/Widget/FT/Tx/T(payee)/V(Northern Gas Company)/F 4/P 3 0 R"
        b"/Rect[66 109 300 124]/DA(/Helv 11 Tf 0 g)%b>>" % (b"/AP<</N 7 0 R>>" * has_appearance),
        make_pdf_stream(
            b"/Subtype/Form/BBox[0 0 234 15]/Resources" + resources,
            b"BT /Helv 11 Tf 2 4 Td (Northern Gas Company) Tj ET",
        ),
    )


def make_encrypted_pdf():
    """Return a PDF that the empty password does not open."""
    key = b"<%b>" % (b"5a" * 32)
    return make_pdf(
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[]/Count 0>>",
        b"<</Filter/Standard/V 1/R 2/P -4/O%b/U%b>>" % (key, key),
        trailer=b"/Encrypt 3 0 R/ID[<00><00>]",
    )


def make_fax_tiff():
    image = (
        load_printed_check()
        .resize((1200, 275), Image.Resampling.BOX)
        .point(lambda level: 255 * (level > 150))
    )
    return encode_image(image.convert("1"), "TIFF", compression="group3", dpi=(200, 100))


def make_negative_tiff():
    return encode_image(
        ImageOps.invert(load_printed_check()).convert("1"), "TIFF", compression="group4"
    )


UPLOAD_BUILDERS = {
    "form.pdf": make_form_pdf,
    "photo.heic": HEIC_PATH.read_bytes,
    "photo.avif": lambda: encode_image(load_printed_check().convert("RGB"), "AVIF", speed=10),
    "old-jpeg.tif": lambda: make_old_jpeg_tiff(load_printed_check()),
    "negative.tif": make_negative_tiff,
    "fax.tif": make_fax_tiff,
    "scans.zip": lambda: make_zip({"scans/001.png": encode_image(load_printed_check())}),
}
"""A function that builds each upload, by file name. Each upload shows the printed specimen."""
REFUSED_UPLOADS = {
    "many.zip": (lambda: make_zip(dict.fromkeys(map(str, range(2001)), b"")), "2,001 entries"),
    "large.zip": (make_oversized_zip, "expands to 600,000,000 bytes"),
    "locked.pdf": (make_encrypted_pdf, "protected by a password"),
}
"""The builder of each invalid upload and a substring of its error message, by file name."""
