"""Sets of policies: as part of a problem, and those optimal for some model of an ambiguity set."""

from lpmdp.formulations.policy_set import PolicySet
from lpmdp.policy_sets.actions import OptimalActions, optimal_actions
from lpmdp.policy_sets.allowed import Allowed
from lpmdp.policy_sets.deciding import Membership, members, membership
from lpmdp.policy_sets.listed import Listed
from lpmdp.policy_sets.listing import Members, Rectangularity, rectangularity
from lpmdp.policy_sets.near import Between, Near
from lpmdp.policy_sets.optimal_for import OptimalFor
from lpmdp.policy_sets.ranges import End, ValueRange, range_model, value_range
from lpmdp.policy_sets.rules import Rule, at_least, at_most, takes
from lpmdp.policy_sets.witness import Witness

__all__ = [
    "Allowed",
    "Between",
    "End",
    "Listed",
    "Members",
    "Membership",
    "Near",
    "OptimalActions",
    "OptimalFor",
    "PolicySet",
    "Rectangularity",
    "Rule",
    "ValueRange",
    "Witness",
    "at_least",
    "at_most",
    "members",
    "membership",
    "optimal_actions",
    "range_model",
    "rectangularity",
    "takes",
    "value_range",
]
