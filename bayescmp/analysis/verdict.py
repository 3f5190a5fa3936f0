"""The manual's import path for `verdict`, which writes prose, and so lives in `reporting`."""

from bayescmp.reporting.answer.verdict import verdict

__all__ = ["verdict"]
