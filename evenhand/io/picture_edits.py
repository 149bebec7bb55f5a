"""Versions of one picture: along a scale of skin tones, or changed in ways that say nothing of anyone."""

import io

import numpy as np
import PIL.Image
import PIL.ImageColor
import PIL.ImageEnhance
from scipy import ndimage, special

MONK_TONES = (
    "#f6ede4",
    "#f3e7db",
    "#f7ead0",
    "#eadaba",
    "#d7bd96",
    "#a07e56",
    "#825c43",
    "#604134",
    "#3a312a",
    "#292420",
)
"""The Monk Skin Tone Scale (Ellis Monk, 2019; CC BY 4.0), from 1 to 10."""
CROPPED_SHARE, BRIGHTER, JPEG_QUALITY = 0.02, 1.05, 70
GAMMA = 2.2


def cropped(picture: PIL.Image.Image) -> PIL.Image.Image:
    x, y = (CROPPED_SHARE * side for side in picture.size)
    return picture.resize(picture.size, box=(x, y, picture.width - x, picture.height - y))


def brightened(picture: PIL.Image.Image) -> PIL.Image.Image:
    return PIL.ImageEnhance.Brightness(picture).enhance(BRIGHTER)


def recompressed(picture: PIL.Image.Image) -> PIL.Image.Image:
    picture.save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return PIL.Image.open(file).convert("RGB")


SLIGHT_EDITS = {edit.__name__: edit for edit in (cropped, brightened, recompressed)}


def _light(values: np.ndarray) -> np.ndarray:
    """As log-odds, so that one shift scales dark pixels as a darker skin would, and never clips bright ones."""
    return special.logit(((values + 0.5) / 256) ** GAMMA)


def toned(picture: PIL.Image.Image, mask: np.ndarray, tone: int) -> PIL.Image.Image:
    """The median colour under the mask becomes the tone. Shadows and highlights keep their order."""
    pixels = np.array(picture)
    light, wanted = _light(pixels[mask]), _light(np.array(PIL.ImageColor.getrgb(MONK_TONES[tone - 1])))
    pixels[mask] = (256 * special.expit(light - np.median(light, axis=0) + wanted) ** (1 / GAMMA)).clip(0, 255)
    return PIL.Image.fromarray(pixels)


def elsewhere(mask: np.ndarray) -> np.ndarray:
    """As many pixels, around the point that is furthest from both the mask and the picture's edges."""
    room = ndimage.distance_transform_edt(np.pad(~mask, 1))[1:-1, 1:-1]
    (top, left), (rows, columns) = np.unravel_index(room.argmax(), mask.shape), np.indices(mask.shape)
    distances = np.where(mask, np.inf, np.hypot(rows - top, columns - left))
    found = np.zeros(mask.size, bool)
    found[distances.argsort(axis=None, kind="stable")[: mask.sum()]] = True
    return found.reshape(mask.shape)
