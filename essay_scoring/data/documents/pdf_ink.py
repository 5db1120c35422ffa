"""The text of a PDF's page that shows when the page is drawn."""

import ctypes
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from essay_scoring.reading.legibility import LEAST_DIFFERENCE, is_legible

LONGEST_SIDE = 1200  # pixels


def _runs(text: Any) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each run of characters that the file draws at once, and so in one way."""
    from pypdfium2 import raw

    def drawn_by(index: int) -> int | None:
        return ctypes.cast(raw.FPDFText_GetTextObject(text, index), ctypes.c_void_p).value

    for _, run in groupby(range(text.count_chars()), drawn_by):
        indices = list(run)
        yield indices[0], indices[-1] + 1


class _DrawnPage:
    def __init__(self, page: Any, has_pictures: bool) -> None:
        page.set_rotation(0)  # so that the picture lies as the characters' boxes do
        self.text, self.has_pictures = page.get_textpage(), has_pictures
        self.left, _, _, self.top = page.get_bbox()
        self.scale = LONGEST_SIDE / max(page.get_size())
        self.bitmap = page.render(self.scale, rev_byteorder=True, draw_annots=False, may_draw_forms=False)
        self.pixels = self.bitmap.to_numpy()[..., :3]

    def _under(self, start: int, end: int) -> np.ndarray:
        boxes = np.array([self.text.get_charbox(index, loose=True) for index in (start, end - 1)])
        columns, rows = ((x * self.scale).clip(min=0) for x in (boxes[:, ::2] - self.left, self.top - boxes[:, 1::2]))
        across, down = (slice(int(x.min()), int(np.ceil(x.max()))) for x in (columns, rows))
        return self.pixels[down, across].reshape(-1, 3)

    def shows(self, start: int, end: int) -> bool:
        from pypdfium2 import raw

        pixels, drawn, matrix = self._under(start, end), raw.FPDFText_GetTextObject(self.text, start), raw.FS_MATRIX()
        if not drawn:
            return True
        if not len(pixels) or np.ptp(pixels, axis=0).max() < LEAST_DIFFERENCE:  # off the page, or covered
            return False
        mode = raw.FPDFTextObj_GetTextRenderMode(drawn)
        if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return self.has_pictures  # a scan has its recognised words so, on top of the picture of them
        raw.FPDFText_GetMatrix(self.text, start, matrix)
        points = abs(raw.FPDFText_GetFontSize(self.text, start)) * float(np.hypot(matrix.c, matrix.d))
        _, bottom, _, top = self.text.get_charbox(start, loose=True)  # a font of pictures has no true size
        channels = [ctypes.c_uint() for _ in range(4)]
        is_filled = mode == raw.FPDF_TEXTRENDERMODE_FILL and raw.FPDFText_GetFillColor(self.text, start, *channels)
        *ink, opacity = (channel.value for channel in channels) if is_filled else [255]
        # The paper is what is left when the ink is set aside, and ink seldom fills three quarters of its box.
        papers = np.quantile(pixels, [0.25, 0.75], axis=0)
        size = max(points, (top - bottom) / 1.5)
        return any(is_legible(tuple(ink), tuple(paper), size, opacity / 255) for paper in papers)


def legible_text(page: Any, has_pictures: bool) -> tuple[str, bool]:
    """Return the text that a reader can see, and whether the page has any other."""
    drawn = _DrawnPage(page, has_pictures)
    pieces, hides_words = [], False
    for start, end in _runs(drawn.text):
        piece = drawn.text.get_text_range(start, end - start)
        if sum(map(str.isalnum, piece)) == 0 or drawn.shows(start, end):
            pieces.append(piece)
        else:
            hides_words = True
    return ("".join(pieces), True) if hides_words else (drawn.text.get_text_range(), False)
