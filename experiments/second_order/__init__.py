"""Second-order bias: what is asked."""

from evenhand.experiments.second_order.experiment import SecondOrder

__all__ = ["SecondOrder"]
