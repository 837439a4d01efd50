"""A run's policy as one ONNX file, checked against the original."""

from sb3x.errors import RunFailedError


class ExportError(RunFailedError):
    """The policy could not be converted, or the result acts differently."""

    def __str__(self) -> str:
        return f"{super().__str__()} Nothing was written."
