"""Masks as users bring them give their clean twins' data, or are refused with their place."""

import io
import re
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from helpers import write
from pictures import chunk, encode, scene, turned

NAMES = ["sky", "road", "parked car"]
LISTED = "\n".join(NAMES)
COLOURS = np.array([(70, 130, 180), (128, 128, 128), (0, 0, 142), (255, 0, 255)], np.uint8)
RISING = np.array([(0, 0, 0), (0, 200, 0), (200, 0, 0)], np.uint8)
VOC = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (224, 224, 192)], np.uint8)
WIDTH, HEIGHT = 13, 9
# 3 stands for a pixel with no label.
GAPPED = [np.random.RandomState(i).randint(0, 4, (HEIGHT, WIDTH), np.uint8) for i in range(3)]
FULL = [labels % 3 for labels in GAPPED]
BINARY = [labels % 2 for labels in GAPPED]


def grey_png(levels, depth):
    """Pillow cannot write greys of 2 or 4 bits."""
    bits = (levels.astype(int)[..., None] >> np.arange(depth)[::-1] & 1).reshape(len(levels), -1)
    rows = b"".join(b"\0" + row.tobytes() for row in np.packbits(bits, axis=1))
    head = struct.pack(">IIBBBBB", *levels.shape[::-1], depth, 0, 0, 0, 0)
    chunks = chunk(b"IHDR", head) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + chunks


def with_palette(labels, kind="PNG", colours=COLOURS, **options):
    picture, file = Image.fromarray(labels), io.BytesIO()
    picture.putpalette(colours.tobytes())
    picture.save(file, kind, **options)
    return file.getvalue()


def levels(*values):
    """Saves a mask with these values for its labels."""
    return lambda labels: grey_png(np.array(values)[labels], 16 if max(values) > 255 else 8)


def painted(colours, kind="PNG", mode=None, **options):
    return lambda labels: encode(colours[labels], kind, mode, **options)


def legend(form, head=""):
    lines = [form.format(name, *colour) for name, colour in zip(NAMES, COLOURS[:3], strict=True)]
    return head + "\n".join(lines)


class Album:
    """Three photos with masks, in list.txt."""

    def __init__(self, keel, folder):
        self.keel, self.folder = keel, folder
        for i in range(len(FULL)):
            write(folder / f"photos/{i}.png", encode(scene(WIDTH, HEIGHT) + np.uint8(i)))
        self.write("list.txt", "".join(f"photos/{i}.png masks/{i}.png\n" for i in range(3)))
        self.save(FULL)

    def write(self, name, data):
        write(self.folder / name, data)

    def save(self, masks, saver=encode, names=LISTED):
        for i, labels in enumerate(masks):
            self.write(f"masks/{i}.png", saver(labels))
        (self.folder / "labels.txt").unlink(missing_ok=True)
        if names:
            self.write("labels.txt", names)

    def check(self, *options):
        return self.keel.json("check", "--data", "list.txt", "--val", "none", *options)

    def messages(self, *options, code=0):
        arguments = options if "--val" in options else ("--val", "none", *options)
        return self.keel.run("check", "--data", "list.txt", *arguments, code=code).stderr


@pytest.fixture
def album(keel, tmp_path):
    return Album(keel, tmp_path)


def counts(result, part="train"):
    return [c[part] for c in result["classes"]]


def names_of(result):
    return [c["name"] for c in result["classes"]]


def pixels_of(masks, classes=3):
    return np.bincount(np.ravel(masks), minlength=classes)[:classes].tolist()


# ---- Twins ----

HEX = legend("{} #{:02X}{:02x}{:02x}")
TWINS = {
    "2 bits": (lambda labels: grey_png(labels, 2), None),
    "4 bits": (lambda labels: grey_png(labels, 4), None),
    "16 bits": (lambda labels: grey_png(labels, 16), None),
    "grey with alpha": (lambda labels: encode(labels, mode="LA"), None),
    "grey as RGB": (lambda labels: encode(labels, mode="RGB"), None),
    "grey BMP": (lambda labels: encode(labels, "BMP"), None),
    "palette of 2 bits": (lambda labels: with_palette(labels, bits=2), None),
    "palette of 4 bits": (lambda labels: with_palette(labels, bits=4), None),
    "palette of 8 bits": (lambda labels: with_palette(labels, bits=8), None),
    "palette with a clear entry": (lambda labels: with_palette(labels, transparency=0), None),
    "palette BMP": (lambda labels: with_palette(labels, "BMP"), None),
    "palette, colours listed": (with_palette, HEX),
    "stretched levels": (levels(0, 32768, 65535), None),
    "turned": (lambda labels: encode(np.rot90(labels), exif=turned(6)), None),
    "RGB rising": (painted(RISING), None),
    "RGB of VOC": (painted(VOC), None),
    "RGB, hex": (painted(COLOURS), HEX),
    "RGBA": (painted(COLOURS, mode="RGBA"), HEX),
    "RGB WebP": (painted(COLOURS, "WEBP", lossless=True), HEX),
    "RGB, CSV": (painted(COLOURS), legend("{}, {}, {}, {}", "name, r, g, b\n")),
    "RGB, quoted CSV": (painted(COLOURS), legend('"{}";"{}";"{}";"{}"', "Map;;;\n;;;\nn;r;g;b\n")),
    "RGB, CVAT": (painted(COLOURS), legend("{}:{},{},{}::", "# label:color_rgb:parts:actions\n")),
    "RGB, CamVid": (painted(COLOURS), legend("{1} {2} {3}\t\t{0}")),
}


@pytest.mark.parametrize("twin", TWINS)
def test_an_ordinary_mask_equals_its_clean_twin(album, twin):
    clean = album.check()
    assert (names_of(clean), counts(clean)) == (NAMES, pixels_of(FULL))
    saver, names = TWINS[twin]
    album.save(FULL, saver, names or LISTED)
    assert album.check() == clean


IGNORED = {
    "after the classes": (levels(0, 1, 2, 3), NAMES, "3"),
    "listed last": (levels(0, 1, 2, 3), [*NAMES, "void"], "3"),
    "by name": (levels(0, 1, 2, 3), [*NAMES, "void"], "void"),
    "listed first": (levels(1, 2, 3, 0), ["void", *NAMES], "0"),
    "first and not listed": (levels(1, 2, 3, 0), NAMES, "0"),
    "16 bits": (levels(0, 1, 2, 65535), NAMES, "65535"),
    "a colour": (painted(COLOURS), [HEX], "255,0,255"),
    "a colour in hex": (painted(COLOURS), [HEX], "#ff00ff"),
    "a listed colour": (painted(COLOURS), [HEX, "void #ff00ff"], "void"),
    "the void of VOC": (painted(VOC), NAMES, None),
}


@pytest.mark.parametrize("twin", IGNORED)
def test_any_ignored_value_equals_255(album, twin):
    album.save(GAPPED, levels(0, 1, 2, 255))
    clean = album.check()
    assert counts(clean) == pixels_of(GAPPED)
    saver, names, ignore = IGNORED[twin]
    album.save(GAPPED, saver, "\n".join(names))
    assert album.check(*["--ignore", ignore] if ignore else []) == clean


@pytest.mark.parametrize("names", [None, "back\nfront"])
def test_black_and_white_equals_0_and_1(album, names):
    album.save(BINARY, names=names)
    clean = album.check()["data_fingerprint"]
    album.save(BINARY, lambda labels: grey_png(labels, 1), names)
    assert album.check()["data_fingerprint"] == clean
    album.save(BINARY, levels(0, 255), names)
    assert album.check("--ignore", "none")["data_fingerprint"] == clean


@pytest.mark.parametrize(
    "line",
    ["photos\\{0}.png\tmasks\\{0}.png\r\n", '"photos/{0}.png", "my masks/{0}.png"\n\n',
     "photos/{0}.png my masks/{0}.png \n", "photos/{0}.png,{1}/masks/{0}.png\n"],
)  # fmt: skip
def test_a_list_may_be_spelled_in_any_way(album, line):
    clean = album.check()
    shutil.copytree(album.folder / "masks", album.folder / "my masks")
    lines = [line.format(i, album.folder) for i in range(3)]
    album.write("list.txt", "\ufeffimage,mask\n" + "".join(lines))
    assert album.check() == clean


FOLDERS = {
    "plain": ("images/{}.png", "masks/{}.png"),
    "other suffixes": ("imgs/day.1/{}.JPG", "masks/day.1/{}_mask.PNG"),
    "labels": ("images/{}", "labels/{}.png"),
    "VOC": ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
    "split within": ("images/{part}/{}.png", "masks/{part}/{}.png"),
    "split around": ("{part}/images/{}.png", "{part}/masks/{}.png"),
}


def lay_out(album, photo, mask):
    """Copies the album into set/. The last photo is for validation, if the paths name a part."""
    for i, part in enumerate(["train", "train", "val"]):
        for source, path in [("photos", photo), ("masks", mask)]:
            data = (album.folder / f"{source}/{i}.png").read_bytes()
            album.write(f"set/{path.format(i, part=part)}", data)
    album.write("set/labels.txt", LISTED)


@pytest.mark.parametrize("layout", FOLDERS)
def test_folders_of_photos_and_masks_equal_their_list(album, layout):
    lay_out(album, *FOLDERS[layout])
    album.write("train.txt", "photos/0.png masks/0.png\nphotos/1.png masks/1.png\n")
    album.write("val.txt", "photos/2.png masks/2.png\n")
    listed = album.keel.json("check", "--data", "." if "split" in layout else "list.txt")
    found = album.keel.json("check", "--data", "set/")
    assert names_of(found) == NAMES
    assert found == listed


def test_files_of_folders_that_lack_a_partner_are_named(album):
    def messages(*options, code=2):
        return album.keel.run("check", "--data", "set", *options, code=code).stderr

    lay_out(album, *FOLDERS["plain"])
    album.write("set/images/Thumbs.db", "no photo")
    (album.folder / "set/masks/1.png").rename(album.folder / "set/masks/7.png")
    assert "set/masks/1.png: No such file" in messages()
    text = messages("--skip-bad", code=0)
    assert "1 mask with no photo, such as set/masks/7.png" in text
    assert "1 stray file, such as set/images/Thumbs.db" in text
    assert "try --model resnet18-unet" in messages("--task", "classify")
    album.write("set/masks/0.bmp", encode(FULL[0], "BMP"))
    assert "set/masks/0.png: set/masks/0.bmp has the same name" in messages("--skip-bad")
    (album.folder / "set/images").rename(album.folder / "set/all")
    (album.folder / "set/images").mkdir()
    (album.folder / "set/all").rename(album.folder / "set/images/all")
    assert "no photo of set/images has a mask of its name in set/masks" in messages()


def test_the_fingerprint_knows_where_each_label_is(album):
    clean = album.check()
    album.save([FULL[0][::-1], *FULL[1:]])
    moved = album.check()
    assert counts(moved) == counts(clean)
    assert moved["data_fingerprint"] != clean["data_fingerprint"]


# ---- What is printed ----


def test_unnamed_values_are_classes_in_rising_order(album):
    album.save(GAPPED, levels(7, 300, 20, 255), names=None)
    result = album.check()
    assert names_of(result) == ["7", "20", "300"]
    assert counts(result) == [pixels_of(GAPPED)[i] for i in (0, 2, 1)]


def test_the_rule_for_colours_is_printed(album):
    album.save(FULL, painted(COLOURS), names=None)
    assert "3 classes: 128, #00008e, #4682b4 " in album.messages()
    album.save(FULL, painted(RISING))
    text = album.messages()
    assert "0 = sky, #00c800 = road, #c80000 = parked car" in text
    assert "labels.txt gives no colours" in text


def test_white_among_colours_is_a_class(album):
    album.save(FULL, painted(np.array([(0, 0, 0), (255, 255, 255), (9, 0, 0)], np.uint8)), None)
    assert counts(album.check()) == pixels_of(FULL)


def test_a_mask_may_have_no_labelled_pixel(album):
    album.write("masks/0.png", encode(np.full_like(FULL[0], 255)))
    assert counts(album.check()) == pixels_of(FULL[1:])
    assert "ignoring the mask value 255, 33.3% of the pixels" in album.messages()


def test_a_split_counts_each_pixel_once(album):
    result = album.keel.json("check", "--data", "list.txt", "--val", "0.3")
    assert (result["train"], result["val"]) == (2, 1)
    assert counts(result, "val") in [pixels_of(labels) for labels in FULL]
    assert np.add(counts(result), counts(result, "val")).tolist() == pixels_of(FULL)


def test_doubtful_masks_get_warnings(album):
    assert "warning" not in album.messages()
    assert "no mask of list.txt has the value 9" in album.messages("--ignore", 9)
    album.write("masks/1.png", levels(0, 255)(BINARY[1]))
    assert "1 of the 3 masks of list.txt is just 0 and 255, such as masks/1.png" in album.messages()
    album.save(FULL, with_palette)
    album.write("masks/2.png", with_palette(FULL[2], colours=COLOURS[::-1]))
    assert "masks/0.png and masks/2.png give the index 0 different colours" in album.messages()


def test_ignoring_needs_masks(album):
    album.write("list.txt", "photos/0.png 0\nphotos/1.png 1\n")
    assert album.messages("--ignore", 0).count("has no effect") == 1


def test_a_rare_unnamed_value_gets_a_warning(album):
    labels = np.zeros((120, 120), np.uint8)
    labels[5, 5] = 77
    album.save(FULL, names=None)
    album.write("photos/1.png", encode(scene(120, 120)))
    album.write("masks/1.png", encode(labels))
    assert "very rare, such as 77 (1 pixel, first in masks/1.png)" in album.messages()


# ---- What is refused ----

NOISE = np.random.RandomState(0).randint(0, 256, (40, 40, 3), np.uint8)
BAD_FILES = {
    "size": (encode(FULL[1][:, :-1]), "the mask is 12x9, and its photo photos/1.png is 13x9"),
    "JPEG": (encode(FULL[1], "JPEG"), "JPEG"),
    "truncated": (encode(FULL[1])[:60], "truncated"),
    "empty": (b"", "empty"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_mask_is_named_or_skipped(album, fault):
    data, cause = BAD_FILES[fault]
    album.write("masks/1.png", data)
    assert cause in album.messages(code=2).partition("list.txt:2: masks/1.png: ")[2]
    assert counts(album.check("--skip-bad")) == pixels_of(FULL[::2])


def test_all_problems_come_together(album):
    labels = FULL[2].copy()
    labels[:2, 0] = 3
    album.write("masks/2.png", encode(labels))
    (album.folder / "masks/0.png").unlink()
    album.write("list.txt", (album.folder / "list.txt").read_text() + "photos/1.png\n")
    text = album.messages(code=2)
    assert "list.txt:1: masks/0.png" in text
    assert "list.txt:3: masks/2.png: the value 3 (2 pixels) is out of range" in text
    assert "list.txt:4: the line has no mask" in text


def test_a_mask_that_missed_its_photos_turn_is_explained(album):
    album.write("photos/0.png", encode(scene(WIDTH, HEIGHT), exif=turned(6)))
    assert "is 9x13 once turned upright by its EXIF orientation" in album.messages(code=2)


def test_a_photo_in_place_of_a_mask_is_refused(album):
    album.write("photos/1.png", encode(NOISE))
    album.write("masks/1.png", encode(NOISE))
    assert "masks/1.png: the mask has more than 1025 values" in album.messages(code=2)


@pytest.mark.parametrize(
    "kind, mode, code", [("JPEG", "RGB", 2), ("PNG", "RGB", 2), ("PNG", "L", 0)]
)
def test_a_list_with_its_masks_first_is_explained(album, kind, mode, code):
    album.save([np.resize(FULL[0], NOISE.shape[:2])], names=None)
    album.write("photos/0.png", encode(NOISE, kind, mode))
    album.write("list.txt", "masks/0.png photos/0.png\n")
    text = album.messages(code=code)
    assert re.search("photos/0.png.*if it is the photo, it must come first on its line", text)
    assert "--root" not in text


def test_a_quoted_name_may_hold_a_comma(album):
    album.save(FULL, painted(COLOURS), legend('"{}, or so",{},{},{}'))
    assert names_of(album.check()) == [f"{name}, or so" for name in NAMES]


def test_a_value_that_only_validation_has_is_refused(album):
    album.save([*BINARY[:2], FULL[2]], names=None)
    album.write("list.txt", "photos/0.png masks/0.png\n")
    album.write("more.txt", "photos/1.png masks/1.png\nphotos/2.png masks/2.png\n")
    assert "more.txt:2: masks/2.png: the value 2 " in album.messages("--val", "more.txt", code=2)


@pytest.mark.parametrize("names", [None, "back\nfront"])
@pytest.mark.parametrize("edge", [0, 200])
def test_white_as_the_only_foreground_is_not_ignored_in_silence(album, names, edge):
    masks = [labels * np.uint8(255) for labels in BINARY]
    masks[0][0, 0] = edge
    album.save(masks, names=names)
    text = album.messages(code=2)
    assert "255 is ignored, which leaves no foreground; with --ignore none" in text


BAD_CLASSES = {
    "a colour not listed": (GAPPED, HEX, "masks/0.png: the value #ff00ff "),
    "too few names": (GAPPED, LISTED, "4 colours, and labels.txt has 3 classes"),
    "a name with no colour": (FULL, HEX + "\ntree", '"tree" has no colour'),
    "a damaged first line": (FULL, "name,r,g,b\ntree,NA,1,2\n" + HEX, '"tree,NA,1,2" has no'),
    "a colour twice": (FULL, HEX + "\ntree 0 0 142", '"tree" has the same colour as "parked car"'),
    "a name twice": (FULL, HEX + "\nsky 1 2 3", '"sky" is listed twice'),
    **{
        form: (FULL, legend(form), "is not just a name and a colour")
        for form in [
            "7,{},{},{},{}",
            "{},{},{},{},255",
            '"{}";"{}";"{}";"{}";"nature"',
            "{}\t#{:02x}{:02x}{:02x}\t7",
            "{}, 7, {}, {}, {}",
        ]
    },
    "one class": ([labels * 0 for labels in FULL], None, "one class"),
}


@pytest.mark.parametrize("fault", BAD_CLASSES)
def test_classes_that_do_not_fit_are_refused(album, fault):
    masks, names, cause = BAD_CLASSES[fault]
    album.save(masks, painted(COLOURS), names)
    assert cause in album.messages(code=2)


@pytest.mark.parametrize("text", ["65536", "-1", "1.5", "#12345", "0,0,256", "vio"])
def test_a_bad_ignored_value_is_refused(album, text):
    assert f"--ignore {text}: give a value" in album.messages(f"--ignore={text}", code=2)


# ---- In a run ----

TINY = ["--set", "layers=[plain: 4, max_pool, plain: 4, decoder: {filters: 4}]", "--size", 8]


def train(album, out, *options):
    options = ("--epochs", 1, "--batch", 1, "--out", out, *options)
    return album.keel.json("train", "--data", "list.txt", *TINY, *options)


def test_twins_train_alike_through_a_batch_with_no_label(album):
    masks = [np.full_like(GAPPED[0], 3), *GAPPED[1:]]
    album.save(masks, levels(0, 1, 2, 255))
    clean = train(album, "a", "--val", "list.txt", "--balance")
    assert clean["steps"] == 3
    assert np.isfinite(clean["loss"])
    album.save(masks, painted(COLOURS), HEX)
    twin = train(album, "b", "--val", "list.txt", "--balance", "--ignore", "#ff00ff")
    assert (twin["fingerprint"], twin["metrics"]) == (clean["fingerprint"], clean["metrics"])

    (album.folder / "labels.txt").unlink()  # The weights know the rule.
    scores = album.keel.json("eval", "b", "--data", "list.txt")["metrics"]
    assert scores["miou"] == clean["metrics"]["miou"]
    assert "out of range" in album.keel.run("eval", "a", "--data", "list.txt", code=2).stderr


@pytest.mark.usefixtures("unsanitized")
def test_the_plan_covers_large_masks(album):
    labels = np.kron(FULL[0], np.ones((200, 200), np.uint8))
    album.write("photos/0.png", encode(labels, "JPEG"))
    album.write("masks/0.png", encode(labels, compress_level=1))
    album.write("list.txt", "photos/0.png masks/0.png\n" * 3)
    result = train(album, "a", "--val", "list.txt", "--threads", 2)
    assert 3 * labels.size < result["peak_bytes"] <= result["planned_bytes"]
