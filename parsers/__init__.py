"""Reads TfLite, ONNX and .armnn files into a graph. Each parser's package has one function, `parse`."""

from .loading import load

__all__ = ["load"]
