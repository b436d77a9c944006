"""From a stored frame to the picture that a player shows."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

_ALIGNMENT = 16  # px, of a part's edges: FFmpeg's vector code works on runs of this many


class Display:
    """Stretches non-square pixels, then rotates or mirrors as the file asks.

    The first frame sets the size, so a stream that changes resolution still gives pictures of one size.
    """

    def __init__(self, stream: VideoStream, first: av.VideoFrame) -> None:
        self._width = round(first.width * (stream.sample_aspect_ratio or 1))
        self._height = first.height
        self._reformatter = VideoReformatter()  # keeps its conversion tables between frames
        self._last_whole: tuple[av.VideoFrame, np.ndarray] | None = None  # each face in a frame asks for its part
        matrix = first.side_data.get("DISPLAYMATRIX")
        # The stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._column_step = -1 if across < 0 else 1
        self._row_step = -1 if down < 0 else 1

    def show(self, frame: av.VideoFrame) -> np.ndarray:
        rgb = self._reformatter.reformat(frame, self._width, self._height, "rgb24", threads=1)
        return self._upright(rgb.to_ndarray())

    def show_part(self, frame: av.VideoFrame, rows: slice, columns: slice) -> np.ndarray:
        """``show(frame)[rows, columns]``, for slices without a step. Of usual video, the rest is never converted."""
        if not _is_converted_by_block(frame) or (frame.width, frame.height) != (self._width, self._height):
            if self._last_whole is None or self._last_whole[0] is not frame:
                self._last_whole = frame, self.show(frame)
            return self._last_whole[1][rows, columns]
        height, width = (frame.width, frame.height) if self._transposed else (frame.height, frame.width)
        down, across = range(height)[:: self._row_step][rows], range(width)[:: self._column_step][columns]
        if not down or not across:
            return np.empty((len(down), len(across), 3), np.uint8)
        down, across = down[:: self._row_step], across[:: self._column_step]  # as stored
        if self._transposed:
            down, across = across, down
        part = av.VideoFrame.from_dlpack(frame.planes, frame.format.name)  # shares the pixels
        part.colorspace, part.color_range = frame.colorspace, frame.color_range
        above, before = down.start % _ALIGNMENT, across.start % _ALIGNMENT
        part.crop_top, part.crop_left = down.start - above, across.start - before
        part.crop_bottom = max(0, frame.height - down.stop - -down.stop % _ALIGNMENT)
        part.crop_right = max(0, frame.width - across.stop - -across.stop % _ALIGNMENT)
        part.apply_cropping(unaligned=True)
        pixels = self._reformatter.reformat(part, format="rgb24", threads=1).to_ndarray()
        return self._upright(pixels[above : above + len(down), before : before + len(across)])

    def show_grey(self, frame: av.VideoFrame, longest_side: int) -> np.ndarray:
        scale = longest_side / max(self._width, self._height)
        width, height = (max(1, round(side * scale)) for side in (self._width, self._height))
        grey = self._reformatter.reformat(frame, width, height, "gray", interpolation="AREA", threads=1)
        return self._upright(grey.to_ndarray())

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        return np.ascontiguousarray(pixels[:: self._row_step, :: self._column_step])


def _is_converted_by_block(frame: av.VideoFrame) -> bool:
    """2 x 2 pixels at a time, so that a part of the frame gets exactly the colours that it has in the whole."""
    is_even = frame.width % 2 == frame.height % 2 == 0
    return frame.format.name in ("yuv420p", "yuvj420p") and is_even and not frame.interlaced_frame
