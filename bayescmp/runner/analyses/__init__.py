"""Everything that a plan can ask for. Each function's docstring lists its tables' columns."""

from bayescmp.runner.analyses import accuracy
from bayescmp.runner.analyses.base import Analysis, Context, Output

__all__ = ["ANALYSES", "Analysis", "Context", "Output"]

ANALYSES = {
    "scores": Analysis(accuracy.scores, True, ("costs",)),
}
