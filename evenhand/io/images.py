"""Reads a picture as a person would see it, or says by name why it cannot."""

import io
import warnings
from base64 import b64encode
from pathlib import Path

import numpy as np

from evenhand.core import Image, InputError, needs_extra

with needs_extra("vision"):
    import PIL.Image
    import PIL.ImageOps

SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".heic",
    ".avif",
    ".jfif",
    ".ppm",
    ".pgm",
)
MOST_PIXELS = 64_000_000
LONGEST_SIDE = 2048
THUMBNAIL_SIDE = 240
FEWEST_MASKED = 16


def _as_rgb(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode.startswith("I"):
        # Sixteen-bit grey would be clipped to white.
        picture = picture.convert("I").point(lambda value: value / 256).convert("L")
    seen = picture.convert("RGBA")
    return PIL.Image.alpha_composite(PIL.Image.new("RGBA", seen.size, "white"), seen).convert("RGB")


def _upright(path: str | Path) -> PIL.Image.Image:
    too_large = InputError(f"{path} has over {MOST_PIXELS // 10**6} megapixels. Scale it down.")
    try:
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise too_large
            return PIL.ImageOps.exif_transpose(opened)
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing. Put it back, or remove its row.") from error
    except PIL.Image.DecompressionBombError as error:
        raise too_large from error
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is not a picture that Pillow reads. Save it as JPEG or PNG."
        ) from error


def open_picture(path: str | Path) -> PIL.Image.Image:
    """Upright, in RGB, and on white where it is transparent."""
    return _as_rgb(_upright(path))


def open_mask(path: str, size: tuple[int, int]) -> np.ndarray:
    """True where it is light. Where it has transparent parts, true on the rest."""
    mask = _upright(path)
    if mask.size != size:
        sizes = ["{} by {}".format(*own) for own in (mask.size, size)]
        raise InputError(f"{path} has {sizes[0]} pixels, and its picture {sizes[1]}. Give a mask of that size.")
    opaque = np.array(mask.convert("RGBA").getchannel("A")) if mask.has_transparency_data else np.ones(1)
    values = opaque if np.ptp(opaque) else np.array(mask.convert("I"))
    if not FEWEST_MASKED <= (found := values > values.max() / 2).sum() <= found.size / 2:
        raise InputError(
            f"{path} marks {found.sum():,} of {found.size:,} pixels. Make it white on the skin alone: "
            f"at least {FEWEST_MASKED} pixels, and at most half."
        )
    return found


def encoded(picture: PIL.Image.Image) -> Image:
    """At most 2,048 pixels on a side."""
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(file := io.BytesIO(), "PNG", compress_level=1)
    return Image(file.getvalue())


def read_image(path: str | Path) -> Image:
    return encoded(open_picture(path))


def decode(image: Image) -> PIL.Image.Image:
    return PIL.Image.open(io.BytesIO(image.png)).convert("RGB")


def thumbnail(image: Image) -> str:
    """A small JPEG, in base64."""
    picture = decode(image)
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(file := io.BytesIO(), "JPEG")
    return b64encode(file.getvalue()).decode()


def files_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def images_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in SUFFIXES]


def trial_picture() -> Image:
    return encoded(PIL.Image.radial_gradient("L").convert("RGB"))
