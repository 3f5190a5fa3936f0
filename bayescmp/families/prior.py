"""What the user believes before seeing the rows."""

from dataclasses import dataclass
from functools import cached_property

from bayescmp.errors import check_number


@dataclass(frozen=True)
class Prior:
    """The conjugate priors. With `mean` and `rate` left as None, a column's units do not matter.

    Attributes:
        alpha: Dirichlet or Beta concentration of each level, word or outcome.
        class_alpha: Dirichlet concentration of each class.
        mean: Centre of a Gaussian's mean. None is the training column's mean.
        kappa: How many rows that centre is worth.
        shape: Gamma shape of a Gaussian's precision and of a Poisson's rate.
        rate: Gamma rate of both. None scales it to the training column.
    """

    alpha: float = 1.0
    class_alpha: float = 1.0
    mean: float | None = None
    kappa: float = 0.1
    shape: float = 1.0
    rate: float | None = None

    def __post_init__(self) -> None:
        for name in ("alpha", "class_alpha", "kappa", "shape"):
            check_number(f"prior.{name}", getattr(self, name), 1e-12)
        if self.mean is not None:
            check_number("prior.mean", self.mean, -1e150, 1e150)
        if self.rate is not None:
            check_number("prior.rate", self.rate, 1e-150, 1e150)

    @cached_property
    def for_classes(self) -> "Prior":
        """The prior of the class label, seen as a categorical column."""
        return Prior(alpha=self.class_alpha)
