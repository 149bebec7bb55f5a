"""Activation steering: adding a direction, projecting it out, or erasing it."""

from evenhand.mitigation.steering.method import Probe, Steering

__all__ = ["Probe", "Steering"]
