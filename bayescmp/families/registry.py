"""The families, by the names that users give."""

from bayescmp.families.base import Family
from bayescmp.families.bernoulli import Bernoulli
from bayescmp.families.binned import Binned
from bayescmp.families.categorical import Categorical
from bayescmp.families.gaussian import Gaussian
from bayescmp.families.lognormal import LogNormal
from bayescmp.families.multinomial import Multinomial
from bayescmp.families.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "categorical": Categorical,
    "bernoulli": Bernoulli,
    "multinomial": Multinomial,
    "poisson": Poisson,
    "binned": Binned,
    "lognormal": LogNormal,
}
