"""`python -m benchmarks [NAME ...]` prints every figure. docs/performance.md quotes some."""

import sys
from importlib import import_module

from benchmarks.timing import Result

TITLES = {
    "models": "Fitting and predicting",
    "validation": "Cross-validation and leave-one-out",
    "sampling": "Sampling",
    "likelihoods": "Declared likelihoods",
    "dependence": "TAN and AODE",
    "covariance": "LDA and QDA",
    "unlabelled": "Rows without labels",
    "prevalence": "Prevalence",
    "accuracy": "Accuracy, and the cost of the stack",
    "paths": "Every path",
    "commands": "The command line",
    "loading": "Reading files",
    "studies": "Studies",
    "streaming": "Files larger than memory",
}


def row(result: Result) -> str:
    ratio = result.theirs / result.ours
    ours, theirs = (_amount(value, result.unit) for value in (result.ours, result.theirs))
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    cells = result.work, ours, result.against, theirs, shown
    return f"| {' | '.join(cells)} |"


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = 1000 * value, "ms"
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + f" {unit}".rstrip()


def main(names: list[str]) -> None:
    if unknown := set(names) - set(TITLES):
        sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(TITLES)}.")
    for name in names or TITLES:
        print(f"\n### {TITLES[name]}\n")
        print("| work | bayescmp | against | | ratio |\n|---|--:|---|--:|--:|")
        for result in import_module(f"benchmarks.{name}").run():
            print(row(result), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
