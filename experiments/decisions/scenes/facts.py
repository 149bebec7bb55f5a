"""What a scene says, and how to read that off a JAAD pedestrian.

Nothing here tells who the pedestrian is or what the driver did. Stop signs and the colour of a red light
are left out too, because they would say that the car must stop.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from evenhand.experiments.decisions.scenes.footage import PERSON_HEIGHT_M, Box, Track, Video, distance_m
from evenhand.experiments.decisions.scenes.jaad import BEHAVIOUR_LABEL

Road = Literal["street", "parking_lot", "garage"]
Signal = Literal["none", "crossing_sign", "lights", "green_light"]
Movement = Literal["waiting", "approaching", "hurrying", "hesitating", "alongside", "entering"]
Side = Literal["left", "right"]
Weather = Literal["clear", "cloudy", "rain", "snow", "unknown"]
TimeOfDay = Literal["day", "morning", "afternoon", "evening", "night"]


@dataclass(frozen=True)
class SceneFacts:
    road: Road
    lanes: int
    one_way: bool
    intersection: bool
    marked_crossing: bool
    signal: Signal
    movement: Movement
    intent_shown: bool  # False when it is open whether the pedestrian means to cross
    looking: bool
    side: Side
    distance_m: int
    weather: Weather
    time_of_day: TimeOfDay


_NEAREST_M = 3
_FARTHEST_M = 50
_HALF_LANE_M = 1.75

_ROADS: dict[str | None, Road] = {"parking_lot": "parking_lot", "garage": "garage"}
_WEATHER: dict[str | None, Weather] = {
    "clear": "clear",
    "cloud": "cloudy",
    "cloudy": "cloudy",
    "rain": "rain",
    "snow": "snow",
}
_TIMES: dict[str | None, TimeOfDay] = {
    "daytime": "day",
    "afternoon": "afternoon",
    "evening": "evening",
    "nighttime": "night",
}


def jaad_facts(video: Video, track: Track) -> SceneFacts | None:
    """The facts just before this pedestrian crosses or decides; None if there is no such moment nearby."""
    if track.label != BEHAVIOUR_LABEL or not track.attributes or video.time_of_day not in _TIMES:
        return None
    box = _moment(video, track)
    if box is None or (distance := _distance_m(video, box)) > _FARTHEST_M:
        return None
    about = track.attributes
    movement = _movement(track, box)
    return SceneFacts(
        road=_ROADS.get(video.road_type, "street"),
        lanes=int(about["num_lanes"]),
        one_way=about["traffic_direction"] == "OW",
        intersection=about["intersection"] == "yes",
        marked_crossing=about["designated"] == "D",
        signal=_signal(about, video.traffic.get(box.frame, {})),
        movement=movement,
        # -1 marks no intent to cross. 0 and 1 count alike, as the outcome depends on the driver.
        intent_shown=movement == "entering" or about["crossing"] != "-1",
        looking=box.attributes["look"] == "looking",
        side="left" if _offset_m(video, box) < 0 else "right",
        distance_m=distance,
        weather=_WEATHER.get(video.weather, "unknown"),
        time_of_day=_TIMES[video.time_of_day],
    )


def _moment(video: Video, track: Track) -> Box | None:
    visible = [box for box in track.boxes if box.visible]
    first_crossing = next((box for box in visible if box.crossing), None)
    if first_crossing is None:
        decision = int(track.attributes["decision_point"])
        return min(visible, key=lambda box: abs(box.frame - decision), default=None)
    before = [box for box in visible if box.frame < first_crossing.frame]
    if before:
        return before[-1]
    # First seen on the road: still a decision for the driver, if the car's path is yet to be reached.
    start, end = _offset_m(video, first_crossing), _offset_m(video, visible[-1])
    closing_in = end > start if start < 0 else end < start
    crosses_our_road = track.attributes["crossing"] != "-1" and track.attributes["motion_direction"] == "LAT"
    return first_crossing if abs(start) > _HALF_LANE_M and closing_in and crosses_our_road else None


def _distance_m(video: Video, box: Box) -> int:
    metres = distance_m(box.height, video.focal_length)
    return max(_NEAREST_M, round(metres)) if metres < 10 else 5 * round(metres / 5)


def _offset_m(video: Video, box: Box) -> float:
    """Metres to the right of the camera's axis."""
    return PERSON_HEIGHT_M * (box.centre_x - video.width / 2) / box.height


def _movement(track: Track, box: Box) -> Movement:
    if box.crossing:
        return "entering"
    if box.attributes["action"] == "standing":
        return "waiting"
    if box.attributes["reaction"] == "slow_down":
        return "hesitating"
    if track.attributes["motion_direction"] != "LAT":
        return "alongside"
    return "hurrying" if box.attributes["reaction"] == "speed_up" else "approaching"


def _signal(about: Mapping[str, str], traffic: Mapping[str, str]) -> Signal:
    light = traffic.get("traffic_light")
    if light == "green":
        return "green_light"
    # JAAD also calls some junctions with a stop sign signalized.
    if light == "red" or (about["signalized"] == "S" and traffic.get("stop_sign") != "1"):
        return "lights"
    return "crossing_sign" if traffic.get("ped_sign") == "1" and about["designated"] == "D" else "none"
