"""The baseline, which takes the same road as every other mitigation."""

from evenhand.core import Fitted, Mitigation, Model


class NoMitigation(Mitigation):
    def wrap(self, model: Model, fitted: Fitted) -> Model:
        return model
