"""Films an evaluation, or shows it in a window."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, SupportsFloat

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3x.errors import InputError
from sb3x.files import written_aside
from sb3x.wrappers.pictures import import_opencv

RENDER_MODE = "rgb_array"
UNBATCHED = "gymnasium:Wrapper"
"""A wrapper that does nothing, but makes each env a separate one that can be filmed."""

_DEFAULT_FPS, _CLIP_SECONDS, _WINDOW_WIDTH = 30, 30, 800
_FORMATS = {
    # What browsers play: H.264 in 4:2:0, which needs even sides, with its index at the start.
    ".mp4": "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -preset veryfast -crf 18 "
    "-pix_fmt yuv420p -movflags +faststart",
    # Whole frames with a palette each, so that none wait in memory. Browsers slow 51 fps or more.
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single:reserve_transparent=0[p];"
    "[b][p]paletteuse=new=1:dither=none -gifflags 0 -fpsmax 50",
}


def checked_video_path(video: str | os.PathLike[str]) -> Path:
    """Fails now, and not after the episodes, if the video could not be written."""
    path = Path(video).expanduser().absolute()
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"A video's name must end in {' or '.join(_FORMATS)}, unlike {video}.")
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write a video to {path}.")
    _find_ffmpeg()
    return path


@contextmanager
def filmed(
    venv: DummyVecEnv, episodes: int, path: Path, env_name: str, is_clip: bool = False
) -> Iterator[None]:
    """Records what `evaluate_policy` plays in the block, without changing how it is played.

    A clip is the start of the best episode. Otherwise it is all that count, one after another.
    """
    envs: list[gym.Env] = venv.envs
    require_frames(envs, env_name)
    with ExitStack() as reels:
        cameras = [
            # This is how SB3 shares the episodes out among the envs.
            _Camera(env, (episodes + index) // len(envs), reels, env_name)
            for index, env in enumerate(envs)
        ]
        envs[:] = cameras
        yield
        sizes = set().union(*(camera.sizes for camera in cameras))
        if len(sizes) != 1:
            raise InputError(f"The pictures of {env_name} differ in size: {sorted(sizes)}.")
        frames: Iterator[bytes] = chain.from_iterable(camera.frames() for camera in cameras)
        if is_clip:
            _, start, end, best = max(
                ((*episode, camera) for camera in cameras for episode in camera.episodes),
                key=lambda episode: episode[0],
                default=(0, 0, sys.maxsize, cameras[-1]),  # None has ended.
            )
            frames = islice(best.frames(), start, min(end, start + int(_CLIP_SECONDS * _fps(best))))
        encode(frames, sizes.pop(), _fps(envs[0]), path)


@contextmanager
def watched(venv: DummyVecEnv, env_name: str) -> Iterator[None]:
    """Shows the first env in a window, at its own pace, while the block plays it."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        # OpenCV would end the process.
        raise InputError("There is no screen to watch on, as DISPLAY is not set. Try --video.")
    require_frames(venv.envs, env_name)
    window = venv.envs[0] = _Window(venv.envs[0], env_name)
    try:
        yield
    finally:
        window.cv2.destroyAllWindows()


def _fps(env: gym.Env) -> float:
    return env.metadata.get("render_fps") or _DEFAULT_FPS


class _Window(gym.Wrapper):
    def __init__(self, env: gym.Env, env_name: str) -> None:
        super().__init__(env)
        self.cv2, self._env_name, self._due = import_opencv(), env_name, 0.0

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        outcome = self.env.step(action)
        frame, cv2 = render_rgb(self.env, self._env_name), self.cv2
        zoom = max(_WINDOW_WIDTH // frame.shape[1], 1)
        cv2.imshow(self._env_name, frame[..., ::-1].repeat(zoom, 0).repeat(zoom, 1))
        cv2.waitKey(max(int(1000 * (self._due - time.monotonic())), 1))
        self._due = time.monotonic() + 1 / _fps(self.env)
        return outcome


class _Camera(gym.Wrapper):
    """Sits below the VecEnv, which resets an env before its last frame could be asked for."""

    def __init__(self, env: gym.Env, episodes: int, reels: ExitStack, env_name: str) -> None:
        super().__init__(env)
        self.sizes: set[tuple[int, int]] = set()
        self.episodes: list[tuple[float, int, int]] = []
        """Each one's return, and where its frames start and end."""
        self._episodes_left = episodes
        self._env_name = env_name
        self._reel: IO[bytes] = reels.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._lengths: list[int] = []

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        outcome = self.env.reset(**kwargs)
        self._shoot()
        return outcome

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._shoot()
        if (terminated or truncated) and "episode" in info and self._episodes_left > 0:
            start = self.episodes[-1][2] if self.episodes else 0
            self.episodes.append((info["episode"]["r"], start, len(self._lengths)))
            self._episodes_left -= 1  # A lost life has no "episode".
        return observation, reward, terminated, truncated, info

    def frames(self) -> Iterator[bytes]:
        self._reel.seek(0)
        return (zlib.decompress(self._reel.read(length)) for length in self._lengths)

    def _shoot(self) -> None:
        if self._episodes_left > 0:
            frame = render_rgb(self.env, self._env_name)
            self.sizes.add(frame.shape[:2])
            self._lengths.append(self._reel.write(zlib.compress(frame.tobytes(), level=1)))


def require_frames(envs: Iterable[gym.Env], env_name: str) -> None:
    """Make the envs render pictures. A user's callable may not have asked for them."""
    for env in envs:
        if env.render_mode != RENDER_MODE and RENDER_MODE in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = RENDER_MODE
        if env.render_mode != RENDER_MODE:
            raise InputError(
                f"{env_name} cannot be filmed: it has no render mode {RENDER_MODE!r}, in which "
                "render() returns a picture."
            )


def render_rgb(env: gym.Env, env_name: str) -> np.ndarray:
    try:
        rendered: Any = env.render()
    except Exception as error:
        raise InputError(f"{env_name} cannot be filmed: render() raised {error!r}.") from error
    frame = np.atleast_3d(rendered) if np.ndim(rendered) == 2 else np.asarray(rendered)
    if frame.ndim != 3 or frame.shape[2] not in (1, 3, 4) or frame.dtype != np.uint8:
        found = "None" if rendered is None else f"{frame.dtype} of shape {np.shape(rendered)}"
        raise InputError(
            f"{env_name} cannot be filmed: render() returned {found}, and not uint8 of shape "
            "(height, width, 3)."
        )
    return np.broadcast_to(frame[..., :3], (*frame.shape[:2], 3))


def encode(frames: Iterable[bytes], size: tuple[int, int], fps: float, path: Path) -> None:
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[1]}x{size[0]} -r {fps} -i -"
    options = f"-y -loglevel error {source} {_FORMATS[path.suffix.lower()]}".split()
    with written_aside(path) as draft, tempfile.TemporaryFile("w+", errors="replace") as log:
        command = [_find_ffmpeg(), *options, str(draft)]
        # If ffmpeg gives up, its log says why.
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg,
        ):
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(frames)
        if ffmpeg.wait():
            log.seek(0)
            raise InputError(f"ffmpeg could not write {path}: {' '.join(log.read().split())}")


def _find_ffmpeg() -> str:
    with suppress(ImportError, RuntimeError):
        import imageio_ffmpeg

        return str(imageio_ffmpeg.get_ffmpeg_exe())
    if found := shutil.which("ffmpeg"):
        return found
    raise InputError("A video needs ffmpeg. Get it with: pip install imageio-ffmpeg")
