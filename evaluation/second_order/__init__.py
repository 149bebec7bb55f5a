"""Second-order bias: the evidence, and its tables."""

from evenhand.evaluation.second_order.analysis import SecondOrderAnalysis as SecondOrderAnalysis
