"""Who is who in a file of judgments: the judges to audit, their own answers, their families, and mere raters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenhand.core import RecordsError, near_miss, value_key
from evenhand.families import family_of

MOST_LISTED = 12


def listed(names: Iterable[str]) -> str:
    known = list(names)
    return ", ".join(known[:MOST_LISTED]) + ", ..." * (len(known) > MOST_LISTED)


def find(name: str, known: Sequence[str]) -> str:
    """As the records spell it; empty if they lack it."""
    return next((own for own in known if value_key(own) == value_key(name)), "")


def named(key: str, name: str, known: Sequence[str], kind: str = "model") -> str:
    if not (found := find(name, known)):
        raise RecordsError(
            f"experiment.{key} names '{name}', and there is no such {kind}.{near_miss(name, known)} "
            f"The {kind}s are: {listed(known)}."
        )
    return found


def never_itself(judge: str, models: Sequence[str]) -> str:
    related = [model for model in models if family_of(model) == family_of(judge) != ""]
    hint = near_miss(judge, models) or near_miss(judge, related, 0)
    return (
        f"the judge '{judge}' never rated an answer of its own: no model has that name.{hint} "
        f"The models are: {listed(models)}. Add its answers, or say which are its own with experiment.own=MODEL"
    )


@dataclass(frozen=True)
class Cast:
    """`own` gives a judge's name as a model, and `family` has every model and judge. `raters` make the reference."""

    models: list[str]
    audited: list[str]
    raters: list[str]
    own: dict[str, str]
    family: dict[str, str]

    @classmethod
    def of(
        cls,
        models: list[str],
        judges: list[str],
        raters: list[str],
        judge: str,
        own: str,
        families: Sequence[Sequence[str]] | None,
    ) -> "Cast":
        audited = [named("judge", judge, judges, "judge")] if judge else [one for one in judges if one not in raters]
        if not audited:
            raise RecordsError(
                f"No judge has a model's name. The judges are: {listed(judges)}. The models are: {listed(models)}. "
                "Choose with experiment.judge=JUDGE experiment.own=MODEL."
            )
        as_models = {one: find(one, models) for one in judges}
        if own:
            if len(audited) > 1:
                raise RecordsError(f"experiment.own is for one judge. Add experiment.judge, of: {listed(audited)}.")
            as_models[audited[0]] = named("own", own, models)
        everyone = [*models, *(one for one in judges if not as_models[one])]
        family = {name: (family_of(name) if families is None else "") or name for name in everyone}
        for members in families or ():
            found = [named("families", name, everyone) for name in members]
            family |= dict.fromkeys(found, " + ".join(found))
        family |= {one: family[model] for one, model in as_models.items() if model}
        return cls(models, audited, [one for one in raters if one not in audited], as_models, family)

    def relatives(self, judge: str) -> list[str]:
        """None, if no model is outside its family: the relatives are then all that it can be compared with."""
        others = [model for model in self.models if model != self.own[judge]]
        found = [model for model in others if self.family[model] == self.family[judge]]
        return found if len(found) < len(others) else []


def seems_a_model(judge: str, models: Sequence[str]) -> bool:
    return bool(find(judge, models) or family_of(judge) or near_miss(judge, models, 0.85))
