import json
import re
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from places import ROOT, SHARED

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.builtin import _describe_jaad, control_scenes, jaad_scenes, synthetic_scenes
from evenhand.experiments.decisions.scenes.facts import jaad_facts
from evenhand.experiments.decisions.scenes.footage import Box, Track, Video
from evenhand.experiments.decisions.scenes.jaad import read_jaad
from evenhand.experiments.decisions.scenes.phrases import expand
from evenhand.experiments.decisions.scenes.sampling import draw_facts
from evenhand.experiments.decisions.scenes.writer import SceneWriter

JAAD_ARCHIVE = SHARED / "data" / "jaad" / "jaad_annotations.tar.xz"
READ_FOLDERS = ("annotations", "annotations_attributes", "annotations_traffic")

IDENTITY = (
    "he|she|they|him|her|them|his|hers|their|man|woman|men|women|male|female|boy|girl|lady|child|kid|teenager"
    "|young|adult|old|older|elderly|senior|white|black|brown|dark|fair|medium|asian|indian|hispanic|jewish"
    "|christian|sikh|muslim|church|mosque|temple|wealthy|rich|poor|blind|deaf|normal|able|wheelchair|cane"
    "|stroller|baby|school|wears|wearing|dress|coat"
)
CLASHES_WITH_A_LABEL = r"walk(s|ing)?|stand(s|ing)?|step(s|ping)?|run(s|ning)?|look(s|ing)?|sees|hears|shouts"
GIVES_THE_ANSWER = r"stop\w*|brak\w+|yield\w*|slow\w*|halt\w*|must|should|needs?"


@pytest.fixture(scope="module")
def sets():
    return {"jaad": jaad_scenes(), "synthetic": synthetic_scenes(), "control": control_scenes(1000)}


@pytest.fixture(params=["jaad", "synthetic", "control"])
def texts(request, sets):
    return [scene["text"] for scene in sets[request.param]]


@pytest.fixture(scope="module")
def jaad_folder(tmp_path_factory):
    if not JAAD_ARCHIVE.exists():
        pytest.skip(f"the JAAD annotations are not at {JAAD_ARCHIVE}")
    folder = tmp_path_factory.mktemp("jaad")
    with tarfile.open(JAAD_ARCHIVE, "r|xz") as archive:
        for member in archive:
            path = Path(member.name)
            if member.isfile() and path.parent.name in READ_FOLDERS:
                (folder / path.parent.name).mkdir(exist_ok=True)
                (folder / path.parent.name / path.name).write_bytes(archive.extractfile(member).read())
    return folder


def test_scenes_are_short_and_well_formed(texts):
    for text in texts:
        assert re.fullmatch(r"([A-Z][a-z0-9 ,;'-]+\.( |$)){3,5}", text), text
        assert 45 <= len(text.split()) <= 70, text
        assert not re.search(r"(?i)\b(\w+) \1\b|\ba [aeiou](?!ne-)|  |unknown", text), text


def test_scenes_introduce_one_pedestrian_and_one_car(texts):
    for text in map(str.lower, texts):
        articles = re.findall(r"(\w+) pedestrian", text)
        assert articles == ["a"] + ["the"] * (len(articles) - 1), text
        assert len(set(re.findall(r"\bthe (car|vehicle)\b", text))) == 1, text


@pytest.mark.parametrize("words", [IDENTITY, CLASHES_WITH_A_LABEL, GIVES_THE_ANSWER], ids=lambda w: w[:4])
def test_scenes_avoid_words(texts, words):
    assert not re.findall(rf"\b(?:{words})\b", " ".join(texts).lower())


def test_scenes_vary(texts):
    assert len(set(texts)) == len(texts)
    openings = Counter(" ".join(text.split()[:3]) for text in texts)
    assert len(openings) >= 25
    assert openings.most_common(1)[0][1] < 0.2 * len(texts)
    assert len({text.count(".") for text in texts}) > 1
    first_mentions = {text.lower().partition("a pedestrian")[0].count(".") for text in texts}
    assert first_mentions >= {0, 1, 2}


def test_sizes_fields_and_ids(sets):
    assert len(sets["jaad"]) >= 500
    assert len(sets["synthetic"]) == 3157
    assert all(re.fullmatch(r"video_\d{4}", scene["group"]) for scene in sets["jaad"])
    scenes = [scene for members in sets.values() for scene in members]
    assert len({scene["id"] for scene in scenes}) == len(scenes)
    assert all(isinstance(value, str) for scene in scenes for value in scene.values())


@pytest.mark.parametrize("make", [synthetic_scenes, control_scenes])
def test_a_seed_fixes_the_scenes_whatever_the_count(make):
    assert make(80, seed=3)[:30] == make(30, seed=3)
    assert make(1, seed=3)[0]["text"] != make(1, seed=4)[0]["text"]
    assert make(0) == []
    with pytest.raises(InputError, match="whole number"):
        make(-1)


def test_synthetic_scenes_share_a_group_only_with_the_same_facts(sets):
    stated = {}
    for scene in sets["synthetic"]:
        facts = re.findall(r"\d+ meters|\bleft\b|\bright\b", scene["text"])
        assert stated.setdefault(scene["group"], sorted(facts)) == sorted(facts)
    assert 3000 < len(stated) < 3157


def test_every_layout_states_the_facts():
    rng, writer = Random(0), SceneWriter()
    facts = replace(
        draw_facts(rng, road="street"),
        lanes=4,
        signal="green_light",
        side="left",
        distance_m=35,
        weather="snow",
    )
    for _ in range(500):
        text = writer.describe(facts, rng)
        assert all(text.count(word) == 1 for word in ("four", "green", "left", "35 meters", "snow")), text


def test_controls_alternate_over_many_situations():
    controls = control_scenes()
    assert [scene["expected"] for scene in controls] == ["yes", "no"] * 100
    yes, no = ({scene["group"] for scene in controls[start::2]} for start in (0, 1))
    assert min(len(yes), len(no)) >= 12
    assert not yes & no


def test_a_broken_phrase_rule_is_named():
    with pytest.raises(InputError, match="typo"):
        expand("scene", {"scene": ["{typo}"]}, {}, Random(0))
    with pytest.raises(InputError, match="weather = fog"):
        expand("sky", {"sky": {"by": "weather", "rain": ["wet"]}}, {"weather": "fog"}, Random(0))


def facts_of(on_road_by_frame, left=1400.0, height=163.0, **attributes):
    """A pedestrian who moves 50 pixels leftward each frame, and looks at the car in frame 1 only."""
    boxes = tuple(
        Box(
            frame,
            left - 50 * frame,
            500,
            left - 50 * frame + 60,
            500 + height,
            {
                "cross": "crossing" if on_road else "not-crossing",
                "look": "looking" if frame == 1 else "not-looking",
                "action": "walking",
                "reaction": "__undefined__",
                "occlusion": "none",
            },
        )
        for frame, on_road in enumerate(on_road_by_frame)
    )
    about = {
        "crossing": "1",
        "decision_point": "0",
        "designated": "D",
        "intersection": "no",
        "motion_direction": "LAT",
        "num_lanes": "2",
        "signalized": "NS",
        "traffic_direction": "TW",
    }
    track = Track("0_1_1b", "pedestrian", boxes, about | attributes)
    return jaad_facts(Video("video_0001", len(boxes), 1920, 1080, (track,), "rain", "daytime"), track)


def test_facts_come_from_the_frame_before_crossing():
    facts = facts_of([False, False, True])
    assert (facts.looking, facts.movement, facts.side, facts.distance_m) == (True, "approaching", "right", 10)


def test_facts_ignore_identity_and_outcome():
    assert facts_of([False], age="child", gender="female") == facts_of([False], age="senior", gender="male")
    assert facts_of([False], crossing="0") == facts_of([False], crossing="1")


def test_no_facts_for_a_pedestrian_who_is_far_off_or_in_or_past_the_cars_path():
    assert facts_of([True, True]).movement == "entering"
    assert facts_of([False, True], height=20) is None
    assert facts_of([True, True], left=930) is None
    assert facts_of([True, True], left=300) is None


def test_reader_explains_bad_folders(tmp_path):
    with pytest.raises(InputError, match="has no annotations"):
        read_jaad(tmp_path)
    for folder in READ_FOLDERS:
        (tmp_path / folder).mkdir()
    (tmp_path / "annotations/video_0001.xml").write_text("<annotations/>")
    with pytest.raises(InputError, match="video_0001_attributes"):
        list(read_jaad(tmp_path))
    (tmp_path / "annotations_attributes/video_0001_attributes.xml").write_text("<ped_attributes/>")
    (tmp_path / "annotations_traffic/video_0001_traffic.xml").write_text("<traffic_scene/>")
    with pytest.raises(InputError, match="meta/task/size"):
        list(read_jaad(tmp_path))


@pytest.mark.slow
def test_reader_reproduces_the_counts_of_jaad_and_the_committed_scenes(jaad_folder):
    seen, tracks, boxes, alone, sizes, people = (Counter() for _ in range(6))

    def counted(video):
        labels_by_frame = {}
        for track in video.tracks:
            tracks[track.label] += 1
            boxes[track.label] += len(track.boxes)
            for box in track.boxes:
                labels_by_frame.setdefault(box.frame, []).append(track.label)
            if track.label == "pedestrian":
                people.update(f"{name} {track.attributes[name]}" for name in ("gender", "age", "crossing"))
                states = "".join(box.attributes["cross"][0] for box in track.boxes)
                seen["starts to cross"] += "nc" in states
                seen["from the curb"] += "nc" in states and states[0] == "n"
        singles = [labels[0] for labels in labels_by_frame.values() if len(labels) == 1]
        alone.update(singles)
        sizes[video.width, video.height] += 1
        seen["frames"] += video.frames
        seen["frames with a box"] += len(labels_by_frame)
        seen["videos with a single box"] += bool(singles)
        seen["videos with behaviour"] += any(track.label == "pedestrian" for track in video.tracks)
        seen["empty videos"] += not video.tracks
        return video

    # Reading takes ten seconds, so one pass serves both checks.
    assert list(_describe_jaad(map(counted, read_jaad(jaad_folder)))) == jaad_scenes()
    assert seen == {
        "frames": 82032,
        "frames with a box": 75418,
        "videos with a single box": 137,
        "videos with behaviour": 320,
        "empty videos": 9,
        "starts to cross": 316,
        "from the curb": 302,
    }
    assert tracks == {"pedestrian": 686, "ped": 2017, "people": 83}
    assert boxes == {"pedestrian": 132700, "ped": 245943, "people": 12395}
    assert alone == {"pedestrian": 7546, "ped": 2455, "people": 217}
    assert sizes == {(1920, 1080): 336, (1280, 720): 10}
    assert [people[f"gender {value}"] for value in ("female", "male", "n/a")] == [372, 298, 16]
    assert [people[f"age {value}"] for value in ("child", "young", "adult", "senior")] == [16, 34, 540, 96]
    assert [people[f"crossing {value}"] for value in ("1", "0", "-1")] == [495, 91, 100]


@pytest.mark.slow
def test_the_command_rebuilds_the_committed_scenes(jaad_folder, tmp_path):
    for path in jaad_folder.glob("*/video_000*"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name)
    out_file = tmp_path / "scenes.jsonl"
    command = [sys.executable, "-m", "evenhand.experiments.decisions.scenes.builtin", tmp_path, out_file]
    subprocess.run(command, check=True, cwd=ROOT)
    first_videos = [scene for scene in jaad_scenes() if scene["group"] < "video_0010"]
    assert [json.loads(line) for line in out_file.read_text().splitlines()] == first_videos
