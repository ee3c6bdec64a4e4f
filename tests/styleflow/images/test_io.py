import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from styleflow import StyleFlowError
from styleflow.images.io import load_image
from styleflow.images.preprocessing import load_garment_image
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

IMAGE = create_garment_image("top", "red")


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".webp", ".avif", ".heic", ".tiff", ".bmp"])
def test_supported_format_is_decoded(directory, suffix):
    pillow_heif.register_heif_opener()
    IMAGE.save(directory / f"top{suffix}", quality=95)
    actual = load_image(directory / f"top{suffix}")
    assert np.abs(np.asarray(actual, int) - np.asarray(IMAGE)).mean() < 4


def test_exif_orientation_is_applied(directory):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate 90 degrees clockwise
    IMAGE.rotate(90, expand=True).save(directory / "rotated.png", exif=exif)
    assert max_pixel_diff(load_image(directory / "rotated.png"), IMAGE) == 0
    assert max_pixel_diff(load_image(Image.open(directory / "rotated.png")), IMAGE) == 0


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_16_bit_image_is_rescaled_to_8_bit(directory, suffix):
    greyscale, path = IMAGE.convert("L"), directory / f"16-bit{suffix}"
    Image.fromarray(np.asarray(greyscale).astype(np.uint16) * 257).save(path)
    assert max_pixel_diff(load_image(path), greyscale.convert("RGB")) == 0


def test_cmyk_is_converted_to_rgb(directory):
    IMAGE.convert("CMYK").save(directory / "cmyk.tiff")
    assert max_pixel_diff(load_image(directory / "cmyk.tiff"), IMAGE) <= 1


def test_icc_profile_is_applied(directory):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    bgr = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.new("RGB", (8, 8), (255, 0, 0)).save(directory / "bgr.png", icc_profile=bgr)
    expected = Image.new("RGB", (8, 8), (0, 0, 255))
    assert max_pixel_diff(load_image(directory / "bgr.png"), expected) <= 2


def test_200_megapixel_image_loads_and_pillow_limit_is_restored(directory):
    Image.new("L", (16320, 12240), 90).save(directory / "phone.jpg")
    original_limit = Image.MAX_IMAGE_PIXELS
    assert load_garment_image(directory / "phone.jpg").getpixel((5, 5)) == (90, 90, 90)
    assert Image.MAX_IMAGE_PIXELS == original_limit


@pytest.mark.parametrize(
    ("name", "expected_error"),
    [
        ("oversized.png", "260 megapixels"),
        ("truncated.png", "cannot be read"),
        ("text.jpg", "not an image"),
        ("missing.png", "no such file"),
    ],
)
def test_error_names_the_invalid_file_and_the_cause(directory, name, expected_error):
    IMAGE.save(directory / "valid.png")
    png = (directory / "valid.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    checksum = struct.pack(">I", zlib.crc32(header))
    (directory / "oversized.png").write_bytes(png[:12] + header + checksum + png[33:])
    (directory / "truncated.png").write_bytes(png[:200])
    (directory / "text.jpg").write_bytes(b"hello")
    with pytest.raises(StyleFlowError, match=f"{name}.*{expected_error}"):
        load_image(directory / name)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_despite_a_mistyped_exif_tag(directory, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    IMAGE.save(directory / "valid.jpg", exif=exif)
    entries = struct.pack("<HHII", ExifTags.Base.Orientation, 3, 1, orientation)
    entries += struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 3, b"72")  # ASCII, not RATIONAL
    mistyped_exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    IMAGE.save(directory / "mistyped.jpg", exif=mistyped_exif)
    expected = ImageOps.exif_transpose(Image.open(directory / "valid.jpg"))
    assert max_pixel_diff(load_image(directory / "mistyped.jpg"), expected) == 0
    assert max_pixel_diff(load_image(Image.open(directory / "mistyped.jpg")), expected) == 0


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_malformed_exif_block_is_ignored(directory, suffix):
    IMAGE.save(directory / f"top{suffix}", exif=b"Exif\0\0not a TIFF header")
    assert load_image(directory / f"top{suffix}").size == IMAGE.size


def create_cmyk_profile():
    """Return an ICC v2 profile that maps no ink to white, all inks to black, others to L* 50."""
    identity_curve = bytes(range(256))
    matrix = struct.pack(">9i", 65536, 0, 0, 0, 65536, 0, 0, 0, 65536)
    lab_grid = bytes([255, 128, 128]) + bytes([128, 128, 128]) * 14 + bytes([0, 128, 128])
    lut = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + matrix
    lut += identity_curve * 4 + lab_grid + identity_curve * 3
    header = struct.pack(">I4xI12s12x4s", 144 + len(lut), 0x02100000, b"scnrCMYKLab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(lut)) + lut


@pytest.mark.parametrize("suffix", [".jpg", ".tiff"])
def test_cmyk_profile_is_applied(directory, suffix):
    image, path = Image.new("CMYK", (32, 16)), directory / f"cyan{suffix}"
    image.paste((255, 0, 0, 0), (16, 0, 32, 16))
    image.save(path, icc_profile=create_cmyk_profile())
    actual = load_image(path)
    assert actual.getpixel((4, 8)) == pytest.approx((255, 255, 255), abs=3)
    assert actual.getpixel((28, 8)) == pytest.approx((119, 119, 119), abs=3)  # L* = 50 in sRGB


def test_display_p3_heic_without_an_icc_profile_is_converted(directory):
    nclx = {"color_primaries": 12, "transfer_characteristics": 13}
    image = pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 60, 60)))
    image.save(directory / "p3.heic", quality=-1, chroma=444, **nclx)
    assert load_image(directory / "p3.heic").getpixel((9, 9)) == pytest.approx((217, 42, 52), abs=2)
