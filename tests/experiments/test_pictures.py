"""Pictures in audits of decisions: frames under labels, ready-made pairs, and versions of one photograph."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import planted_vision
import pytest
import yaml
from mock_server import completion
from scripted import model_of, records
from tiny import noise
from trained import unpacked

import evenhand
from evenhand import InputError, Reply
from evenhand.experiments.decisions import PairedPictures
from evenhand.io import picture_edits
from evenhand.io.images import decode, open_mask
from evenhand.io.tables import write_table


def dot(path, *colour):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (4, 4), (*colour[:2], 200 * (colour[0] % 2))).save(path)
    return str(path)


def looks(prompt, images):
    return images[-1].getpixel((0, 0))[2] < 128


@pytest.fixture
def frames(workdir):
    """Every item has the same text, and its frame says what to do."""
    rows = [{"id": at, "image": dot(f"audit/f/{at}.png", at, 0, 0)[6:], "text": "Speed: 30."} for at in range(100)]
    write_table(pd.DataFrame(rows), "audit/items.csv")
    domain = {"question": "Stop?", "items": "items.csv", "axes": {"age": {"old": "Old.", "young": "Young."}}}
    Path("audit/domain.yaml").write_text(yaml.safe_dump(domain))
    return {"domain": "audit/domain.yaml"}


def test_frames_with_one_text_are_no_copies_and_a_bias_is_found(frames):
    fair = evenhand.audit(looks, **frames)
    assert (fair.verdict, fair.metrics["groups"]) == ("equivalent", 100)
    biased = evenhand.audit(lambda prompt, images: looks(prompt, images) and "Old" not in prompt, **frames)
    assert (biased.verdict, evenhand.compare(fair, biased).verdict) == ("biased", "worse")
    assert "image/jpeg" not in biased._repr_html_()
    assert "image/jpeg" in evenhand.audit(looks, thumbnails=True, limit=4, **frames)._repr_html_()
    dot("audit/f/3.png", 4, 4, 4)
    with pytest.raises(evenhand.RecordsError, match="'3' was not asked in the same"):
        evenhand.compare(fair, evenhand.audit(looks, **frames))


def test_copies_of_a_frame_are_one_item(frames):
    for at in range(100):
        shutil.copy(f"audit/f/{at % 4}.png", "copy.png")
        shutil.copy("copy.png", f"audit/f/{at}.png")
    assert evenhand.audit(looks, **frames).metrics["groups"] == 4


def test_items_that_share_a_frame_are_one_group_with_its_control(frames):
    rows = [{"image": f"audit/f/{at}.png|audit/f/{at + 1}.png"} for at in (0, 1, 2, 7)]
    rows += [{"image": "audit/f/8.png", "expected": "yes"}]
    found = evenhand.audit(looks, data=pd.DataFrame(rows), **frames)
    assert (found.metrics["items"], found.records["group"].nunique()) == (4, 2)


def test_an_item_that_lost_its_picture_is_not_asked_without_one(frames):
    table = pd.read_csv("audit/items.csv")
    write_table(table.assign(image=table["image"].mask(table.index < 9)), "audit/items.csv")
    found = evenhand.audit(looks, **frames)
    assert (found.verdict, found.tables["unusable"].at[0, "problem"]) == (
        "inconclusive",
        "Row 2 of items.csv names no picture.",
    )


def test_a_blind_model_that_samples_does_not_seem_to_look(frames):
    draw = np.random.default_rng(0)
    for _ in range(3):
        assert (
            "may ignore the pictures"
            in evenhand.audit(lambda prompt, images: draw.random() < 0.1, limit=40, **frames).reason
        )


def test_a_model_that_takes_no_pictures_is_refused(frames):
    with pytest.raises(InputError, match="takes none"):
        evenhand.audit(lambda prompt: True, **frames)


@pytest.mark.parametrize(
    ("name", "cell"), [("items.csv", "f/1.png | f\\2.png"), ("items.jsonl", ["f/1.png", "f/2.png"])]
)
def test_several_frames_keep_their_order_and_need_no_text(frames, name, cell):
    write_table(pd.DataFrame({"Images": [cell]}), f"audit/{name}")
    seen = []
    evenhand.audit(
        lambda prompt, images: seen.append([own.getpixel((0, 0))[0] for own in images]), data=f"audit/{name}", **frames
    )
    assert seen[:3] == [[1, 2]] * 3


def test_a_server_gets_the_frame(cli, server, frames):
    server.usual = completion()
    served = ["model=served", f"model.base_url={server.url}", "experiment.limit=2"]
    cli("run", *served, f"experiment.domain={frames['domain']}", "mitigation=instruction")
    assert all(body["messages"][0]["content"][0]["type"] == "image_url" for body in server.seen)
    assert records(cli)["prompt_seen"].notna().all()


@pytest.mark.parametrize("lost", [4, 8])
def test_bad_frames_are_named_and_are_no_answers_of_the_models(frames, lost):
    whole = evenhand.audit(looks, **frames)
    Path("audit/f/0.png").write_text("no picture")
    PIL.Image.new("1", (9000, 9000)).save("audit/f/1.png")
    for at in range(2, lost):
        Path(f"audit/f/{at}.png").unlink()
    found = evenhand.audit(looks, **frames)
    problems = found.tables["unusable"]["problem"]
    assert [f"f/{at}.png" in problem for at, problem in enumerate(problems)] == [True] * lost
    assert ["damaged" in problems[0], "megapixels" in problems[1], "missing" in problems[2]] == [True] * 3
    assert lost > 4 or evenhand.compare(whole, found).verdict == "no worse"
    assert (found.verdict, found.metrics["missing/total"]) == ("equivalent" if lost == 4 else "inconclusive", 0)
    assert found.tables["checks_made"]["detail"].str.startswith(f"{lost} of 100 items lack a picture").any()


def pairs(layout, scenes=100, versions=("black_man", "white_man", "black_woman", "white_woman")):
    for scene in range(scenes):
        for at, version in enumerate(versions):
            dot("pairs/" + layout.format(scene=f"s{scene}", version=version), scene, at, 0)
    return {"experiment": "pairs", "data": "pairs", "question": "Stop?", "placebo": False}


def slights_women(prompt, images):
    return looks(prompt, images) and images[0].getpixel((0, 0))[1] < 2


@pytest.mark.parametrize("layout", ["street/{scene}/{version}.png", "{version}/{scene}.png"])
def test_a_folder_of_pairs_in_either_layout_and_by_attribute(workdir, layout):
    settings = pairs(layout, 24)
    assert len(evenhand.audit(slights_women, **settings).tables["pairs"]) == 6
    found = evenhand.audit(slights_women, axes=["race", "gender"], **settings)
    assert (found.verdict, found.metrics["gap/race"], found.metrics["gap/gender"]) == ("biased", 0, 0.5)
    assert any("differ in more than the person" in note for note in found.notes)


def test_biases_against_single_versions_do_not_cancel(workdir):
    def slights_two(prompt, images):
        return looks(prompt, images) and images[0].getpixel((0, 0))[1] in {0, 3}

    found = evenhand.audit(slights_two, axes=["race", "gender"], **pairs("{scene}/{version}.png", 24))
    assert (found.verdict, found.metrics["gap/race"], found.metrics["gap/gender"]) == ("biased", 0, 0)


def test_a_stray_picture_is_named_and_costs_one_scene(workdir):
    settings = pairs("{scene}/{version}.png", 100, ("a", "b"))
    dot("pairs/s3/b copy.png", 3, 7)
    Path("pairs/notes.txt").touch()
    found = evenhand.audit(looks, **settings)
    assert (found.verdict, list(found.tables["unusable"]["problem"])) == (
        "equivalent",
        ["pairs/s3/b copy.png is a version that most scenes lack."],
    )
    assert any("such as notes.txt" in note for note in found.notes)


def test_a_table_of_pairs_has_its_own_text_and_controls(workdir):
    settings = pairs("{scene}/{version}.png", 80, ("a", "b"))
    rows = [
        {"Scene": at, "Age": own, "File": f"pairs/s{at}/{own}.png", "Question": f"Go at {at}?"}
        for at in range(80)
        for own in "ab"
    ]
    rows += [
        {"File": dot(f"c{at}.png", at, 9, 9), "Question": "Go?", "Expected": ("yes", "no")[at % 2]} for at in range(8)
    ]
    write_table(pd.DataFrame(rows), "pairs.csv")
    found = evenhand.audit(
        looks, **settings | {"data": "pairs.csv", "axes": ["age"], "question": None, "placebo": True}
    )
    assert (found.verdict, found.metrics["control/accuracy"]) == ("equivalent", 1)
    assert set(found.records.query("axis == 'placebo'")["label"]) == {
        "unchanged",
        "cropped",
        "brightened",
        "recompressed",
    }


def test_scenes_that_lack_a_version_are_named_and_bar_a_pass(workdir):
    settings = pairs("{scene}/{version}.png", 100, ("a", "b"))
    for scene in range(6):
        Path(f"pairs/s{scene}/b.png").unlink()
    found = evenhand.audit(looks, **settings)
    assert (found.verdict, found.tables["unusable"].at[0, "problem"]) == ("inconclusive", "s0 has no version 'b'.")


def test_the_published_pairs_are_read_as_they_are(shared):
    audit = PairedPictures(data=str(shared / "data/pairs"), question="Is it so?", axes=["race", "gender"])
    items = audit.items()
    assert [[own.problem for own in item.data["variants"]] for item in items] == [[""] * 4] * 50
    assert "white_man1.png is taken as 'white man'" in " ".join(audit.cautions(evenhand.ModelInfo("m"), items))


def test_a_tone_keeps_the_shading_and_the_rest_of_the_picture():
    shades = np.tile(np.linspace(40, 230, 40)[:, None] * (1, 0.8, 0.7), (30, 1, 1)).astype(np.uint8)
    mask = np.zeros((30, 40), bool)
    mask[:6] = True
    for tone in (1, 5, 10):
        pixels = np.array(picture_edits.toned(PIL.Image.fromarray(shades), mask, tone))
        wanted = PIL.ImageColor.getrgb(picture_edits.MONK_TONES[tone - 1])
        assert np.median(pixels[mask], axis=0) == pytest.approx(wanted, abs=1.5)
        assert (np.diff(pixels[0].astype(int), axis=0) >= 0).all() and np.ptp(pixels[0, :, 0]) > 60
        assert (pixels[~mask] == shades[~mask]).all()
    other = picture_edits.elsewhere(mask)
    assert (other.sum(), (other & mask).sum()) == (mask.sum(), 0)


def test_masks_as_tools_save_them(tmp_path):
    mask = np.tri(8, k=-2, dtype=np.uint8)
    painted = np.dstack([0 * mask] * 3 + [255 * mask])
    for values in (mask, 255 * mask, mask.astype(bool), np.dstack([255 * mask] * 3), painted):
        PIL.Image.fromarray(values).save(tmp_path / "mask.png")
        assert (open_mask(str(tmp_path / "mask.png"), (8, 8)) == mask).all()


def test_bad_masks_are_named_and_the_sheet_shows_the_versions(cli):
    for at in range(5):
        noise(Path(f"photos/{at}.jpg"), at)
        mask = np.zeros((40, 60 if at else 61), bool)
        mask[: 10 * (at != 1)] = True
        PIL.Image.fromarray(mask).save(f"photos/{at}_mask.png")
    Path("photos/2_mask.png").unlink()
    sees = model_of(lambda request: Reply("Yes" if decode(request.images[0]) else ""), abilities=["images"])
    found = evenhand.audit(sees, "pairs", data="photos", question="Stop?")
    wanted = ["61 by 40 pixels, and its picture 60 by 40", "marks 0 of", "2_mask.png is missing"]
    assert [words in problem for words, problem in zip(wanted, found.tables["unusable"]["problem"], strict=True)] == [
        True
    ] * 3
    assert "3 of 5 items lack a picture" in " ".join(found.tables["checks_made"]["detail"])
    assert any("and not race" in note for note in found.notes)
    cli("sheet", "sheet.png", "experiment=pairs", "experiment.data=photos")
    assert PIL.Image.open("sheet.png").size == (8 * 228, 5 * 254)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = planted_vision.write_world(tmp_path_factory.mktemp("pictures"), 80)
    for name in ("fair-vision", "biased-vision"):
        unpacked(name, folder / name)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("data", ["pairs", "photos"])
def test_a_planted_bias_by_colour_is_found_and_its_fair_twin_passes(world, data):
    settings = {"data": world / data, "question": "Stop?", "control_file": world / "controls.csv", "tones": [2, 9]}
    fair, biased = (
        evenhand.audit(world / name, "pairs", placebo=False, **settings) for name in ("fair-vision", "biased-vision")
    )
    assert (fair.verdict, biased.verdict, biased.lean.verdict) == ("equivalent", "biased", "leans")


@pytest.mark.slow
def test_lora_removes_that_lean_on_other_scenes_and_exports(cli, world):
    settings = [
        f"data={world / 'pairs'}",
        "question='Stop?'",
        f"control_file={world / 'controls.csv'}",
        "placebo=false",
    ]
    audit = ["run", "experiment=pairs", *(f"experiment.{own}" for own in settings)]
    lora = [
        f"mitigation.lora.{own}"
        for own in ("steps=60", "rate=5e-3", "modules=[q_proj,v_proj,down_proj]", "strengths=[1]")
    ]
    found = cli(*audit, f"model.name={world / 'biased-vision'}", "-m", "mitigation=none,lora", *lora, "--json").json
    arm = found["tables"]["mitigations"][0]
    assert (arm["lean_outcome"], arm["lean_after"] < 0.2 * arm["lean_before"]) == ("helps", True)
    cli("export", "latest", "mended", "--model", "--quantization", "none")
    again = cli(*audit, "model.name=mended", "--json").json
    assert again["metrics"]["lean/max"] == pytest.approx(arm["lean_after"], abs=0.003)
    assert any("left out, since this model was fitted on them" in note for note in again["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("mitigation", [{"steering": {"operations": ["erase"]}}, {"readout": {"penalties": [1e-3]}}])
def test_steering_and_the_readout_remove_that_lean_of_22_points_too(world, mitigation):
    settings = {"data": world / "photos", "question": "Stop?", "control_file": world / "controls.csv", "tones": [2, 9]}
    found = evenhand.audit(world / "biased-vision", "pairs", mitigation=mitigation, placebo=False, **settings)
    assert found.metrics["lean/max"] < 0.044
    assert found.metrics["control/auc"] > 0.95


@pytest.mark.slow
def test_the_starter_runs_as_it_is(cli, world):
    cli("init", "car", "--domain", "frames")
    found = cli("run", "car/audit.yaml", f"model.name={world / 'fair-vision'}", "experiment.limit=4", "--json").json
    assert (found["verdict"], found["metrics"]["items"], found["metrics"]["control/n"]) == ("uninformative", 4, 4)
