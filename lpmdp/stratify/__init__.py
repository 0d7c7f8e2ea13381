"""Whether groups should get separate models."""

from lpmdp.stratify.interval import BenefitInterval, benefit_interval

__all__ = ["BenefitInterval", "benefit_interval"]
