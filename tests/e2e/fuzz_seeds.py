"""What the fuzz targets start from. A seed is a tuple of the parts that tests/fuzz describes."""

import gzip
import json
import re
import shutil
import struct

import numpy as np

from boxed import write
from helpers import ROOT, write_safetensors, write_table
from pictures import bmp, chunk, encode, png, scene, turned

PADDLE = ROOT / "tests/e2e/data/paddle"
XML = """<?xml version="1.0" encoding="{}"?>
<annotation><filename>a.png</filename><size><width>8</width><height>6</height></size>
<object><name>{}</name><difficult>0</difficult><part><name>ear</name></part>
<bndbox><xmin>1</xmin><ymin>1.5</ymin><xmax>7</xmax><ymax>9</ymax></bndbox></object>
</annotation>"""
CAT, DOG = XML.format("UTF-8", "cat"), XML.format("UTF-8", "dog &amp; pup")
LISTS = {
    "classes.txt": "images/a.png cat\nimages/b.jpg dog\n",
    "boxes.txt": "images/a.png a.xml\nimages/b.jpg b.xml\n",
    "masks.txt": "images/a.png masks/a.png\nimages/b.jpg masks/b.png\n",
}
NETWORKS = {
    "table.csv": "layers: [dense: 2, batch_norm, relu, dropout: 0.1]",
    "classes.txt": "layers: [conv: {filters: 1, padding: same}, max_pool: 2, elu, global_pool]",
    "boxes.txt": "layers: [plain: {filters: 1, stride: 2}, ssd: {priors: [{min: 0.5}], size: 1}]",
    "masks.txt": "layers: [conv: {filters: 1, stride: 2}, decoder: {}]",
}


def write_scene(folder):
    """The files that inputs may name."""
    for photos in ["images", "voc/JPEGImages"]:
        write(folder / photos / "a.png", encode(scene(8, 6)))
        write(folder / photos / "b.jpg", encode(scene(6, 8), "JPEG"))
    write(folder / "images/c d.bmp", encode(scene(3, 2), "BMP"))
    write(folder / "images/cut.png", encode(scene(8, 6))[:60])
    write(folder / "masks/a.png", encode(scene(8, 6)[..., 0] // 128))
    write(folder / "masks/b.png", encode(scene(6, 8)[..., 0] // 100))
    for name, text in {"a.xml": CAT, "b.xml": DOG, **LISTS}.items():
        write(folder / name, text)
    write_table(folder / "table.csv", rows=10, features=2, classes=2)
    for empty in ["labels", "model", "run", "voc/Annotations", "voc/ImageSets/Main"]:
        (folder / empty).mkdir(parents=True)


def tables(_keel):
    plain = "x,kind,label\n1.5,red,a\n-2e3,blue,b\nNA,red,a\n4,?,b\n5,red,a\n6,blue,b\n"
    yield plain, "", "kind,X\nred,1\ngreen,\n"
    yield plain.encode("utf-16"), "LK", plain, "b\na\n"
    yield (gzip.compress(plain.encode(), mtime=0),)
    yield ('Sales;;\r\n;n;sum\r\n1;"a;\r\n""b""";1.234,5\r\n2;c;7,25\r\n3;c;-1\r\nTotal;;9',)
    yield "\ufeff# x y label\n1\t2  1\n3 4\t2\n5 6 1\n7 8 2\n", "F", "1 2\n", "no\nyes\n"
    yield "1 1:0.5 3:1 # one\n-1 qid:2 2:1e-3\n1 0:1\n", "", "1 9:1\n2:1\n"
    yield "2001|2002|2003|e\u0301\n$5|5 kg|1'000|0.5\n(3)|7%|2|1.5\n", "R"
    yield "".join(f"id{i},{i},{i % 7 * 'z'},{i % 3}\n" for i in range(52)), "N"


def lists(_keel):
    for text in LISTS.values():
        yield text, "V", text
    yield LISTS["masks.txt"], "", "", "sky\nsea\nland\n"
    yield LISTS["boxes.txt"], "", "", "background\ncat\n"
    yield 'file,label\r\n"images/c d.bmp",0\r\n.\\images\\a.png,1\r\n', "", "", "cat\ndog\n"
    yield "# photos\ncat;images/a.png\nbig dog\timages/b.jpg\nimages/cut.png 2\n", "S"
    yield (LISTS["classes.txt"].encode("utf-16"),)


def idx(_keel):
    def file(*shape):
        values = bytes(i % 3 for i in range(np.prod(shape)))
        return struct.pack(f">I{len(shape)}I", 0x800 + len(shape), *shape) + values

    yield file(6, 4, 5), file(6)
    yield file(3, 2, 1, 3), file(3), "V", file(3, 2, 1, 3)
    yield gzip.compress(file(6, 2, 2), mtime=0), gzip.compress(file(6), mtime=0)


def annotations(_keel):
    yield CAT, "", DOG
    yield XML.format("GBK", "猫").encode("gbk"), "V", DOG.encode("utf-16")
    yield CAT.replace("<ann", "<!DOCTYPE a [<!ENTITY e 'x'>]><ann"), "S", DOG, "a\nb.jpg\n"
    yield CAT, "", DOG, "a\nb\n"
    yield ("<!DOCTYPE a SYSTEM 'a.dtd' [<!ATTLIST a b CDATA ''>]><annotation>&e;</annotation>",)
    document = {
        "info": {"year": [1.5, None, "\\"]},
        "images": [
            {"id": 1, "file_name": "a.png", "width": 8, "height": 6},
            {"id": "b", "file_name": "b.jpg"},
        ],
        "categories": [{"id": 3, "name": "cat", "supercategory": "pet"}, {"id": 0, "name": "pet"}],
        "annotations": [
            {"image_id": 1, "category_id": 3, "bbox": [1, 1.5, 9, "2"], "iscrowd": 0},
            {"image_id": "b", "category_id": 3, "bbox": [0, 0, 2, 2], "ignore": False},
        ],
    }
    yield (json.dumps(document),)
    yield json.dumps(document), "FV", "", "cat\n"
    labels = "0 0.5 0.5 0.25 1.5\n1 0.1 0.1 0.9 0.2 0,5 0.8\n"
    photos = "images/a.png\nimages/b.jpg\n"
    yield "train: images\nnc: 2\nnames: [cat, dog]\n", "S", labels
    described = "path: .\ntrain: [labels.txt]\nval: labels.txt\nnames: {0: a, 1: b}\n"
    yield described, "", labels, photos
    yield "train: labels.txt\nnc: 1\nkpt_shape: [1, 2]\n", "", "0 .5 .5 .2 .2 7 7\n", photos


def images(_keel):
    rgba = scene(5, 3, 4)
    rgb = rgba[..., :3]
    files = [
        turned(6),
        encode(rgb, "JPEG", exif=turned(6), optimize=True),
        encode(rgb, "JPEG", "CMYK", progressive=True),
        encode(rgb, "WEBP", exif=turned(8)),
        encode(rgba, "WEBP", lossless=True),
        encode(rgb, "PNG", "P", bits=2),
        png(rgba, interlaced=True, after=chunk(b"eXIf", turned(5)[6:])),
        encode(rgb, "BMP"),
        encode(rgb, "BMP", "1"),
        bmp(5, -3, 32, rgba, 3, (0xFF, 0xFF00, 0xFF0000, 0xFF000000), 124),
        bmp(5, 3, 16, rgba[..., :2], 3, (0xF800, 0x7E0, 0x1F)),
        bmp(3, 2, 4, np.uint8([[0x12, 0x30], [0xFE, 0xD0]]), header_bytes=12),
        bmp(5, 2, 8, bytes([2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 8, 9, 0, 1]), 1),
        bmp(5, 2, 4, bytes([0, 5, 0x12, 0x34, 0x50, 0, 0, 0, 0, 2, 2, 0, 3, 0xAB, 0, 1]), 2),
        b"<!doctype html>",
    ]
    return [(file,) for file in files]


def recipes(keel):
    yield (re.sub(r" *#.*", "", keel.run("recipe", "--model", "mobilenet-ssd").stdout),)
    for text in NETWORKS.values():
        yield (text,)
    yield "model: mlp\nhidden: &w [4, '2']\nmilestones: *w\ndata: ~/a b\n", "drop", "[a, 2]"
    yield "{model: cnn, epochs: 9, extensions: [{step: 4, epochs: 2}], size: 8x6}", "lr", "1e-3"
    yield (
        """---
layers:
  - conv: {filters: 4, size: [3, 1], padding: [1, 0, 2, 0], dilation: 2, name: stem.0}
  - residual: {filters: 4, blocks: 2}
  - bottleneck: {filters: 2, stride: 2}
  - separable: 8
  - ssd: {extras: 4, pyramid: 4, priors: [{min: [0.2], max: 0.5, ratios: [2, 3]}, {min: 0.7}]}
freeze: stem
lr_factors: {head: 2, body: 0.1}
label: "a\\tb"
""",
    )


def train(keel, data, *options):
    """Returns the folder of a tiny run."""
    shutil.rmtree(keel.folder / "run")
    write(keel.folder / "net.yaml", f"{NETWORKS[data]}\nsize: 8\nbatch: 5\nepochs: 3\n")
    keel.run("train", "net.yaml", "--data", data, "--out", "run", "--device", "cpu", *options)
    return keel.folder / "run"


def unsealed(path):
    """A safetensors file as lay_sealed() takes it."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = re.sub(rb'(keel.checksum":")\w+', rb"\g<1>" + b"0" * 16, data[8:start])
    return header + b"\n" + data[start:]


def safetensors(keel):
    arrays = {code: np.ones((2, 1), code) for code in ["<f8", "<f4", "<f2", "<u2", "<i8"]}
    foreign = write_safetensors(keel.folder / "foreign", arrays, {"format": "pt"})
    settings = {"input_size": [3, 8, 8], "crop_pct": 0.9, "interpolation": "bicubic"}
    settings |= {"mean": [0.5] * 3, "std": [0.2] * 3}
    yield (foreign.read_bytes(),)
    yield unsealed(foreign), json.dumps({"architecture": "resnet18", "pretrained_cfg": settings})
    for data in NETWORKS:
        yield (unsealed(train(keel, data, "--steps", 1) / "weights.safetensors"),)


def checkpoints(keel):
    run = train(keel, "table.csv", "--steps", 3, "--patience", 2)
    shutil.copy(run / "recipe.yaml", keel.folder)
    yield (unsealed(run / "checkpoint-3.safetensors"),)


def paddle(keel):
    for data in NETWORKS:
        exported = keel.folder / "exported"
        run = train(keel, data, "--steps", 1)
        keel.run("export", run, "--format", "paddle", "--out", exported)
        names = ["__model__", "__params__", "keel.json"]
        yield tuple((exported / name).read_bytes() for name in names)
        shutil.rmtree(exported)
    yield tuple((PADDLE / f"classifier/net.{end}").read_bytes() for end in ["pdmodel", "pdiparams"])
    model, params = ((PADDLE / f"digits/__{name}__").read_bytes() for name in ["model", "params"])
    yield model, params
    # A finding: an op with no inputs. Under another tag, the feed's slot is an unknown field.
    slot = b"\x09\x0a\x01X\x12\x04feed"
    assert b"\x0a" + slot in model
    yield model.replace(b"\x0a" + slot, b"\x7a" + slot), params
    yield "", "", "", (PADDLE / "regressor/fc_0.w_0").read_bytes()


# The seeds of each target, and the source files that its dictionary comes from.
TARGETS = {
    "tables": (tables, "base/text.c data/table/cells.c data/table/libsvm.c data/table/scan.c"),
    "lists": (lists, "base/text.c data/photo/list.c data/photo/names.c data/mask/*.c"),
    "idx": (idx, "base/text.c"),
    "annotations": (annotations, "data/annotation/*.c"),
    "images": (images, "image/codec_*.c image/exif.c image/file.c"),
    "recipes": (recipes, "base/field*.c base/setting*.c models/*.c train/recipe/*.c"),
    "safetensors": (safetensors, "formats/*.c data/schema.c models/layer*.c"),
    "checkpoints": (checkpoints, "train/loop/checkpoint.c train/recipe/keys.c data/schema.c"),
    "paddle": (paddle, "fluid/ops/*.c"),
}
