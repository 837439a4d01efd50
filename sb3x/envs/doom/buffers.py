"""What the engine gives beside its screen, as parts of an observation."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, unknown
from sb3x.wrappers.pictures import Preprocessor

_PICTURES = ("depth", "labels", "automap")
_TEXT, _SOUND = "notifications", "audio"
NAMES = (*_PICTURES, _TEXT, _SOUND)
_BANDS = 24
_WORD_BINS, _BINS_A_WORD = 256, 3  # With one each, two words would too often look alike.


def buffer_names(given: Any) -> list[str]:
    if not isinstance(given, list | tuple):
        raise InputError(f"Give buffers as a list of names such as [depth], not as {given!r}.")
    names = [str(name).lower() for name in given]
    for name in names:
        if name not in NAMES:
            raise unknown("buffer", name, NAMES)
    return names


class Buffers:
    """The newest of each. `preprocess` is for one channel, with the screen's crop and size."""

    def __init__(self, names: list[str], game: Any, preprocess: Preprocessor, tics: int) -> None:
        picture = spaces.Box(0, 255, preprocess.shape, np.uint8)
        others = {_TEXT: spaces.MultiBinary(_WORD_BINS), _SOUND: spaces.Box(0, 1, (2, _BANDS))}
        self.spaces = {name: others.get(name, picture) for name in names}
        self._preprocess = preprocess
        game.set_notifications_buffer_size(tics)
        game.set_audio_buffer_size(tics)
        self.forget()

    def forget(self) -> None:
        self.latest = {name: np.zeros(s.shape or (), s.dtype) for name, s in self.spaces.items()}

    def read(self, state: Any) -> None:
        for name in self.spaces:
            values = getattr(state, f"{name}_buffer")
            if name == "labels":  # Its numbers change from frame to frame. 0 and 1 are the map's.
                self.latest[name] = self._preprocess((values > 1) * np.uint8(255))
            elif name == _SOUND:
                self.latest[name] = spectrum(values)
            elif name != _TEXT:
                self.latest[name] = self._preprocess(as_grey(values))
            elif words := re.findall(r"\w+", values.lower()):
                hashes = (blake2b(word.encode(), digest_size=_BINS_A_WORD) for word in words)
                bins = [byte for each in hashes for byte in each.digest()]
                self.latest[name] = np.isin(np.arange(_WORD_BINS), bins).astype(np.int8)


def spectrum(samples: np.ndarray) -> np.ndarray:
    """From int16 `[sample, ear]` to the loudness of `[ear, band]`, from 0 to 1 over 90 decibels.

    The bands widen with their pitch, as those of hearing do.
    """
    window = np.hanning(len(samples))
    amplitudes = np.abs(np.fft.rfft(samples.T * window)) * (2 / window.sum())
    widths = np.geomspace(1, amplitudes.shape[1] - _BANDS, _BANDS + 1)[:-1]
    peaks = np.maximum.reduceat(amplitudes, widths.astype(int) + np.arange(_BANDS), axis=1)
    return (np.log1p(peaks) / np.log1p(2**15)).clip(max=1).astype(np.float32)


def as_grey(picture: np.ndarray) -> np.ndarray:
    """The engine's own grey, to the bit, so that rendering changes no observation."""
    if picture.ndim == 2:
        return picture
    red, green, blue = picture.transpose(2, 0, 1)
    return (0.21 * red + 0.72 * green + 0.07 * blue).astype(np.uint8)
