"""Runs the operators of a LiteRT interpreter on our backends."""

from .loading import Delegate, load_delegate
from .report import DelegateReport, OperatorReport

__all__ = ["Delegate", "DelegateReport", "OperatorReport", "load_delegate"]
