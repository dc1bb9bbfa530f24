"""Where a model holds: the region that its runs fill, and where runs fail."""

from locum.domain.domain import Domain
from locum.domain.failures import Failures, learn_failures

__all__ = ["Domain", "Failures", "learn_failures"]
