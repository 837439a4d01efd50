"""A run's policy as one ONNX file, checked against the original."""


class ExportError(Exception):
    """The policy could not be converted, or the result acts differently."""
