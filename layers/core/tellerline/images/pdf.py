"""Render the pages of a PDF, with the values of its form fields."""

import re
import threading

import numpy as np

from tellerline.domain.errors import UnreadableFileError
from tellerline.images.raster import WORKING_SIDE_PIXELS, DecodedPage

# Mail and web servers sometimes leave a byte-order mark or some text before the header.
PDF_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?[\t\r\n -~]{0,1024}?%PDF-")
_NOMINAL_DPI, _POINTS_PER_INCH = 200, 72
# PDFium is not thread-safe, even across documents.
_PDFIUM_LOCK = threading.RLock()


class PdfFile:
    def __init__(self, data: bytes) -> None:
        with _PDFIUM_LOCK:
            self._open_document(data)

    def __del__(self) -> None:
        with _PDFIUM_LOCK:
            if hasattr(self, "_document"):
                self._document.close()

    def _open_document(self, data: bytes) -> None:
        import pypdfium2

        try:
            self._document = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise UnreadableFileError(
                    "The PDF is protected by a password or a certificate. Save a copy without it."
                ) from None
            raise
        # PDFium draws form fields only if this precedes the loading of any page.
        self._document.init_forms()

    def count_pages(self, limit: int) -> int:
        with _PDFIUM_LOCK:
            return len(self._document)

    def decode_page(self, index: int) -> DecodedPage:
        """Render page `index`, counted from 0. Its `scale` refers to the page at 200 dpi."""
        with _PDFIUM_LOCK:
            return self._render_page(index)

    def _render_page(self, index: int) -> DecodedPage:
        page = self._document[index]
        nominal_zoom = _NOMINAL_DPI / _POINTS_PER_INCH
        # PDF converters often set a wrong page size for a scan, so the zoom is clipped to keep the
        # long side near WORKING_SIDE_PIXELS.
        zoom_limits = np.array([0.8, 1.5]) * WORKING_SIDE_PIXELS / max(page.get_size())
        zoom = float(np.clip(nominal_zoom, *zoom_limits))
        return DecodedPage(page.render(scale=zoom).to_pil().convert("RGB"), nominal_zoom / zoom)
