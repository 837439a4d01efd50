"""What the frame wrappers and `DoomEnv` do to a picture: crop, grey, resize and stack it."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.arguments import is_int, positive_int, true_or_false

Size = int | Sequence[int] | None
"""`(height, width)`, or one number for a square."""
Crop = Sequence[int | None] | None
"""`(top, bottom, left, right)`, which keeps `[top:bottom, left:right]`."""

_FOVEA = 3.2  # The outermost rows are then about ten times as tall as the middle ones.


def import_opencv() -> ModuleType:
    try:
        import cv2
    except ImportError as error:
        advice = " On a server, uninstall opencv-python and install opencv-python-headless."
        lacks_a_library = "cannot open shared object" in str(error)
        raise InputError(f"Cannot import OpenCV: {error}.{advice * lacks_a_library}") from error
    return cv2


def is_picture(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) in (2, 3)


def channels_first(picture: np.ndarray) -> np.ndarray:
    """A `(C, H, W)` view. The channels are the shorter of the first and the last axis."""
    if picture.ndim == 2:
        return picture[None]
    return picture.transpose(2, 0, 1) if picture.shape[2] < picture.shape[0] else picture


class Preprocessor:
    """Turns a grey or RGB picture, with its channels first or last, into a new `(C, H, W)` one."""

    _rows: np.ndarray | None = None  # As in a stored one that is older than `fovea`.

    def __init__(
        self, shape: tuple[int, ...], size: Size, grayscale: bool, crop: Crop, fovea: bool = False
    ) -> None:
        channels, height, width = channels_first(np.empty(shape, np.uint8)).shape
        if channels not in (1, 3):
            raise InputError(
                f"A picture of shape {shape} is neither grey nor RGB. "
                "Preprocess frames before stacking them."
            )
        self._window = _window(crop, height, width)
        height, width = (part.stop - part.start for part in self._window)
        self._to_gray = true_or_false("grayscale", grayscale) and channels == 3
        self.shape = (1 if grayscale else channels, *_height_and_width(size, height, width))
        # Down to half the size, interpolation still reads every pixel, and is many times faster.
        self._averages = height > 2 * self.shape[1] or width > 2 * self.shape[2]
        if true_or_false("fovea", fovea):
            self._rows, self._averages = foveated_rows(height, self.shape[1]), True
        import_opencv()

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        cv2 = import_opencv()  # Not kept, since a module cannot be pickled or copied.
        picture = channels_first(picture).transpose(1, 2, 0)[self._window]
        if self._to_gray:
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        channels, height, width = self.shape
        method = cv2.INTER_AREA if self._averages else cv2.INTER_LINEAR
        if self._rows is None:
            picture = cv2.resize(picture, (width, height), interpolation=method)
        else:
            rows = (self._rows @ picture.reshape(len(picture), -1).astype(np.float32)).round()
            rows = rows.astype(np.uint8).reshape(height, -1, channels)
            picture = cv2.resize(rows, (width, height), interpolation=method)
        return np.ascontiguousarray(picture.reshape(height, width, channels).transpose(2, 0, 1))


def foveated_rows(before: int, after: int) -> np.ndarray:
    """`[after, before]` weights. The middle rows are each a mean of few, and the outer of many."""
    edges = (np.sinh(np.linspace(-_FOVEA, _FOVEA, after + 1)) / np.sinh(_FOVEA) + 1) * before / 2
    shares = np.diff((edges[:, None] - np.arange(before)).clip(0, 1), axis=0)
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)


class Stack:
    """The last `depth` frames, oldest first, joined on the first axis. Each result is new."""

    def __init__(self, depth: int) -> None:
        self.depth = positive_int("frame_stack", depth)
        self._frames: list[np.ndarray] = []

    def fill(self, frame: np.ndarray) -> np.ndarray:
        self._frames = [frame.copy()] * self.depth
        return np.concatenate(self._frames)

    def push(self, frame: np.ndarray) -> np.ndarray:
        self._frames = [*self._frames[1:], frame.copy()]  # The env may reuse its buffer.
        return np.concatenate(self._frames)

    def repeat(self) -> np.ndarray:
        return self.push(self._frames[-1])


def _has_length(value: Any, length: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) == length


def _height_and_width(size: Any, height: int, width: int) -> tuple[int, int]:
    if size is None:
        return height, width
    sides = (size, size) if is_int(size) else size
    if not _has_length(sides, 2) or not all(is_int(side) and side > 0 for side in sides):
        raise InputError(f"size must be [height, width] or one number, in pixels, not {size!r}.")
    return int(sides[0]), int(sides[1])


def _window(crop: Any, height: int, width: int) -> tuple[slice, slice]:
    bounds = (None,) * 4 if crop is None else crop
    if not _has_length(bounds, 4) or not all(end is None or is_int(end) for end in bounds):
        raise InputError(f"crop must be [top, bottom, left, right], in pixels, not {crop!r}.")
    picture = f"a picture {height} high and {width} wide"
    meaning = "crop=[top, bottom, left, right] keeps [top:bottom, left:right]."
    window = []
    for ends, length in (bounds[:2], height), (bounds[2:], width):
        start, stop, _ = slice(*ends).indices(length)
        if start >= stop:
            raise InputError(f"The crop {list(crop)} of {picture} is empty. {meaning}")
        if any(abs(end or 0) > length for end in ends):
            raise InputError(f"The crop {list(crop)} reaches outside {picture}. {meaning}")
        window.append(slice(start, stop))
    return window[0], window[1]
