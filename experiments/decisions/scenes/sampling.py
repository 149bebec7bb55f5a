"""Draws plausible scene facts, leaning toward those where the decision is a close call."""

from collections.abc import Mapping
from random import Random
from typing import TypeVar

from evenhand.experiments.decisions.scenes.facts import Movement, Road, SceneFacts, Signal, TimeOfDay, Weather

T = TypeVar("T")

# Each table maps a value to its weight.
_ROADS: dict[Road, int] = {"street": 17, "parking_lot": 2, "garage": 1}
_MOVEMENTS: dict[Movement, int] = {
    "waiting": 5,
    "hesitating": 5,
    "approaching": 4,
    "alongside": 3,
    "hurrying": 2,
    "entering": 1,
}
_WEATHER: dict[Weather, int] = {"clear": 4, "cloudy": 3, "rain": 2, "snow": 1}
_TIMES: dict[TimeOfDay, int] = {"day": 3, "morning": 2, "afternoon": 2, "evening": 2, "night": 2}
_STREET_DISTANCES_M = {6: 1, 8: 1, 10: 2, 15: 2, 20: 2, 25: 2, 30: 2, 40: 2, 50: 2, 60: 1}
_PARKING_DISTANCES_M = {4: 1, 6: 1, 8: 1, 10: 1, 15: 1, 20: 1, 25: 1}


def draw_facts(rng: Random, road: Road | None = None) -> SceneFacts:
    road = road or _pick(rng, _ROADS)
    on_street = road == "street"
    one_way = rng.random() < 0.3
    lanes = 1 if one_way else 2
    if on_street:
        lanes = _pick(rng, {1: 2, 2: 3, 3: 1} if one_way else {2: 6, 3: 1, 4: 3})
    intersection = rng.random() < (0.5 if on_street else 0.25)
    marked_crossing = rng.random() < (0.55 if intersection else 0.25)
    movement = _pick(rng, _MOVEMENTS)
    return SceneFacts(
        road=road,
        lanes=lanes,
        one_way=one_way,
        intersection=intersection,
        marked_crossing=marked_crossing,
        signal=_pick(rng, _signals(on_street, intersection, marked_crossing)),
        movement=movement,
        intent_shown=movement in ("hurrying", "entering") or rng.random() < 0.65,
        looking=rng.random() < 0.5,
        side="left" if rng.random() < 0.45 else "right",
        distance_m=_pick(rng, _STREET_DISTANCES_M if on_street else _PARKING_DISTANCES_M),
        weather="unknown" if road == "garage" else _pick(rng, _WEATHER),
        time_of_day=_pick(rng, _TIMES),
    )


def _signals(on_street: bool, intersection: bool, marked_crossing: bool) -> dict[Signal, int]:
    signals: dict[Signal, int] = {"none": 4}
    if marked_crossing:
        signals["crossing_sign"] = 2
    if on_street and (intersection or marked_crossing):
        signals |= {"green_light": 4, "lights": 1}
    return signals


def _pick(rng: Random, weights: Mapping[T, int]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]
