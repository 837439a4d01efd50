"""What the engine gives beside its screen, as parts of an observation."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, unknown
from sb3x.wrappers.pictures import Preprocessor

_PICTURES = ("depth", "labels", "automap")
_TEXT = "notifications"
_WORD_BINS, _BINS_A_WORD = 256, 3  # With one each, two words would too often look alike.


def buffer_names(given: Any) -> list[str]:
    if not isinstance(given, list | tuple):
        raise InputError(f"Give buffers as a list of names such as [depth], not as {given!r}.")
    names = [str(name).lower() for name in given]
    for name in names:
        if name not in (*_PICTURES, _TEXT):
            raise unknown("buffer", name, (*_PICTURES, _TEXT))
    return names


class Buffers:
    """The newest of each. `preprocess` is for one channel, with the screen's crop and size."""

    def __init__(self, names: list[str], game: Any, preprocess: Preprocessor, tics: int) -> None:
        picture, words = (
            spaces.Box(0, 255, preprocess.shape, np.uint8),
            spaces.MultiBinary(_WORD_BINS),
        )
        self.spaces = {name: words if name == _TEXT else picture for name in names}
        self._preprocess = preprocess
        game.set_notifications_buffer_size(tics)
        self.forget()

    def forget(self) -> None:
        self.latest = {name: np.zeros(s.shape or (), s.dtype) for name, s in self.spaces.items()}

    def read(self, state: Any) -> None:
        for name in self.spaces:
            values = getattr(state, f"{name}_buffer")
            if name == "labels":  # Its numbers change from frame to frame. 0 and 1 are the map's.
                self.latest[name] = self._preprocess((values > 1) * np.uint8(255))
            elif name != _TEXT:
                self.latest[name] = self._preprocess(as_grey(values))
            elif words := re.findall(r"\w+", values.lower()):
                hashes = (blake2b(word.encode(), digest_size=_BINS_A_WORD) for word in words)
                bins = [byte for each in hashes for byte in each.digest()]
                self.latest[name] = np.isin(np.arange(_WORD_BINS), bins).astype(np.int8)


def as_grey(picture: np.ndarray) -> np.ndarray:
    """The engine's own grey, to the bit, so that rendering changes no observation."""
    if picture.ndim == 2:
        return picture
    red, green, blue = picture.transpose(2, 0, 1)
    return (0.21 * red + 0.72 * green + 0.07 * blue).astype(np.uint8)
