"""The limits of docs/limits.md, with the system capping each command's memory and CPU time."""

import gzip
import json
import re
import struct
import zlib

import numpy as np
import pytest

from boxed import write
from helpers import Keel, long, write_table
from pictures import chunk, encode, png, scene

pytestmark = pytest.mark.usefixtures("plain_allocator")

MIB = 2**20
CPU_SECONDS = 10  # each case takes far less, and one that is quadratic far more
CORNERS = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>7</xmax><ymax>5</ymax></bndbox>"
BOX = f"<object><name>cat</name>{CORNERS}</object>"
MAIN_BLOCK = b"\x08\0\x10" + b"\xff" * 9 + b"\1"  # of a Paddle program: number 0, with parent -1
COCO = """{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "%s"}],
"annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 4]}], "info": %s}"""


def capped(keel, megabytes):
    caps = [f"--data={megabytes * MIB}", f"--cpu={CPU_SECONDS}", "--core=0"]
    return Keel(["prlimit", *caps, *keel.program], keel.folder)


def run(keel, megabytes, files, *command, code=0):
    """By default, checks the first file as data. A pair is a file's start and its size."""
    write(keel.folder / "a.png", encode(scene(8, 6)))
    write_table(keel.folder / "table.csv", rows=20)
    for name, content in files.items():
        start, size = content if isinstance(content, tuple) else (content, None)
        with write(keel.folder / name, start).open("ab") as file:
            file.truncate(size)
    command = command or ["check", "--data", next(iter(files)), "--val", "none"]
    return capped(keel, megabytes).run(*command, "--device", "cpu", "--threads", 1, code=code)


# ---- Files, each with its command ----


def endless(start, piece):
    """Four GiB, in a few MiB of gzip."""
    return gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * 4096


def table(text, *options):
    return {"data": text}, "check", "--data", "data", "--val", "none", *options


def columns(count):
    return table("".join(f"{row}," * (count - 1) + f"c{row}\n" for row in range(2)))


def classes(count):
    return table("".join(f"{i % 7},c{i}\n" for i in range(count)), "--task", "classify")


def quoted(breaks):
    return table('x,note,label\n1,a,b\n2,"' + "5,a,b\n" * breaks + '",c\n3,a,b\n4,a,c\n')


def idx(*shape, values=0):
    images = struct.pack(f">I{len(shape)}I", 0x800 + len(shape), *shape)
    labels = struct.pack(">II", 0x801, shape[0]) + b"\0\1"
    return ({"images-idx3": (images, len(images) + values), "labels-idx1": labels},)


def photo(content, name="b.png"):
    return ({"list": f"a.png cat\n{name} dog\n", "b.png": content},)


def blank_png(width, height):
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, 1, 0, 0, 0, 0))
    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height), 1)
    return photo(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND"))


def scans(count):
    """A progressive JPEG whose second scan, which refines no other, comes again and again."""
    start, first, second, *_ = encode(scene(8, 6), "JPEG", "L", progressive=True).split(b"\xff\xda")
    second = second.split(b"\xff\xc4")[0]
    whole = second[:7] + b"\0" + second[8:]  # with all its bits
    return photo(b"\xff\xda".join([start, first, *[whole] * (count - 1)]) + b"\xff\xd9")


def mask(values):
    levels = np.arange(256, 256 + values, dtype=">u2").reshape(1, -1, 1)
    return ({"list": "b.png m.png\n", "b.png": encode(scene(values, 1)), "m.png": png(levels)},)


def xml(content):
    return ({"list": "a.png a.xml\n", "a.xml": content},)


def nested_xml(depth):
    return xml(f"<annotation>{BOX}{'<a>' * (depth - 1)}{'</a>' * (depth - 1)}</annotation>")


def attributes(count):
    declared = "".join(f" a{i} CDATA ''" for i in range(count))
    return xml(f"<!DOCTYPE a [<!ATTLIST a{declared}>]><annotation>{BOX}<a/></annotation>")


def coco(name="cat", info="0"):
    return ({"coco.json": COCO % (name, info)},)


def yolo(names, labels="0 0.5 0.5 0.5 0.5"):
    return ({"data.yaml": f"train: .\n{names}\n", "a.txt": labels},)


def mapping(count):
    return "{" + ", ".join(f"{i}: c{i}" for i in range(count)) + "}"


def recipe(text):
    return {"net.yaml": text}, "plan", "net.yaml", "--data", "table.csv"


def aliases(levels):
    lines = (f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(levels))
    return recipe("a0: &a0 x\n" + "".join(lines))


def weights(files):
    return files, "plan", "--model", "mlp", "--data", "table.csv", "--weights", next(iter(files))


def header(text):
    return weights({"w.safetensors": struct.pack("<Q", len(text)) + text.encode()})


def tensors(count, rank=1):
    entry = {"dtype": "F32", "shape": [0] * rank, "data_offsets": [0, 0]}
    return header(json.dumps({f"net.{i}.weight": entry for i in range(count)}))


def field(number, content):
    """Of a protocol buffer."""
    length, digits = len(content), [number << 3 | 2]
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([*digits, length]) + content


def program(parts):
    return weights({"__model__": field(1, MAIN_BLOCK + parts), "__params__": b""})


def op(slots):
    return field(4, field(3, b"relu") + field(1, field(1, b"X")) * slots)


# ---- The cases ----

BEYOND = {
    "line": (lambda: table(endless(b"1,a\n", b"7")), "data:2: the line is longer than 16.0 MiB"),
    "line of a list": (lambda: table(endless(b"a.png a\n" * 9000, b"a")), "longer than 16.0 MiB"),
    "columns": (lambda: columns(100_001), "more than 100000 columns"),
    "line of commas": (lambda: table("1," * (4 * MIB)), "more than 100000 columns"),
    "LIBSVM index": (lambda: table("0 1:1\n1 2000000000:1\n"), "more than 100000 columns"),
    "classes": (lambda: classes(100_001), "100001 classes, and the limit is 100000"),
    "quoted lines": (lambda: quoted(1001), "data:3: a quote is never closed"),
    "IDX count": (lambda: idx(2**31, 1, 1), "the limit is 2147483647"),
    "IDX count that lies": (lambda: idx(2**31 - 1, 28, 28), "holds 0 of its 2147483647 items"),
    "IDX values": (lambda: idx(2, 4096, 4097), "from 1 to 16777216 values"),
    "photo's file": (lambda: photo((b"\x89PNG", 2**30 + 1)), "limit for an image is 1.0 GiB"),
    "side": (lambda: blank_png(65_501, 1), "65500 pixels a side"),
    "area": (lambda: photo(png(scene(), size=(20_000, 12_501))), "250 megapixels"),
    "scans": (lambda: scans(501), "more than 500 scans"),
    "path": (lambda: photo(b"", "b/" * 2046 + ".png"), "the path is too long"),
    "mask's classes": (lambda: mask(1025), "1024"),
    "XML file": (lambda: xml(endless(b"<annotation>", b" ")), "larger than 16.0 MiB"),
    "XML nesting": (lambda: nested_xml(65), "nest more than 64 deep"),
    "XML attributes": (lambda: attributes(101), "more than 100 attributes are declared"),
    "XML entity": (lambda: xml("<!DOCTYPE a [<!ENTITY e 'x'>]><a/>"), "Keel expands none"),
    "JSON nesting": (lambda: coco(info="[" * 64 + "]" * 64), "nest more than 64 deep"),
    "JSON key": (lambda: table(endless(b'{"', b"a")), "longer than 1.0 MiB"),
    "JSON value": (lambda: coco(name="a" * MIB), "longer than 1.0 MiB"),
    "label file": (lambda: yolo("nc: 1", endless(b"", b"0 1 1 1 1\n")), "larger than 16.0 MiB"),
    "YOLO's map": (lambda: yolo(f"names: {mapping(2001)}"), "more than 2000 keys"),
    "YOLO's count": (lambda: yolo("nc: 100001"), "up to 100000"),
    "recipe's file": (lambda: recipe(endless(b"", b"\n")), "larger than 1.0 MiB"),
    "recipe's nesting": (lambda: recipe("[" * 500_000), "nest more than 16 deep"),
    "recipe's keys": (lambda: recipe(mapping(2001)), "more than 2000 keys"),
    "recipe's aliases": (lambda: aliases(30), "more than 200000 values"),
    "layers": (lambda: recipe(f"layers: [{'relu, ' * 1000}]"), "more than 1000 layers"),
    "header": (
        lambda: weights({"w.safetensors": (struct.pack("<Q", 64 * MIB + 1) + b"{", 2**30)}),
        "the limit is 67108864",
    ),
    "header's nesting": (lambda: header('{"a":' + "[" * MIB), "not valid JSON"),
    "dimensions": (lambda: tensors(1, rank=7), "more dimensions than Keel supports"),
    "program": (
        lambda: weights({"__model__": (field(1, MAIN_BLOCK), 64 * MIB + 1)}),
        "the limit for a program is 64.0 MiB",
    ),
    "op": (lambda: program(op(257)), "257 slots and attributes, and the limit is 256"),
}

# Each with the MiB that it may take.
WITHIN = {
    "line": (lambda: table("1,a\n2,b\n3," + " " * (16 * MIB - 3) + "a\n"), 192),
    "columns": (lambda: columns(100_000), 96),
    "classes": (lambda: classes(100_000), 96),
    "quoted lines": (lambda: quoted(1000), 96),
    "IDX values": (lambda: idx(2, 4096, 4096, values=2**25), 96),
    "side": (lambda: blank_png(65_500, 1), 96),
    "scans": (lambda: scans(500), 96),
    "mask's classes": (lambda: mask(1024), 96),
    "XML file": (lambda: xml(f"<annotation>{BOX * 150_000}</annotation>".ljust(16 * MIB)), 192),
    "XML nesting": (lambda: nested_xml(64), 96),
    "XML attributes": (lambda: attributes(100), 96),
    "JSON nesting": (lambda: coco(info="[" * 63 + "]" * 63), 96),
    "JSON value": (lambda: coco(name="a" * (MIB - 2)), 96),
    "YOLO's map": (lambda: yolo(f"names: {mapping(2000)}"), 96),
    "YOLO's count": (lambda: yolo("nc: 100000"), 96),
    "recipe's file": (lambda: recipe("model: mlp\n".ljust(MIB, "\n")), 96),
    "layers": (lambda: recipe(f"layers: [{'relu, ' * 999}]"), 96),
}


# Wrong in every line or entry, which must not cost a search through the others.
TANGLED = {
    "outer quotes lost": (lambda: table('1","2","a\n' * 50_000), "a quote is never closed"),
    "ragged rows": (lambda: table("".join("1," * (i % 999) + "a\n" for i in range(2000))), "cells"),
    "missing photos": (lambda: table("".join(f"{i}.png c{i}\n" for i in range(20_000))), "0.png"),
    "foreign tensors": (lambda: tensors(30_000), "nothing in w.safetensors matches"),
    "foreign ops": (lambda: program(op(1) * 50_000), "nothing in"),
}


@pytest.mark.parametrize("name", BEYOND)
def test_beyond_a_limit_is_refused_by_name(keel, name):
    make, words = BEYOND[name]
    assert words in run(keel, 96, *make(), code=2).stderr


@pytest.mark.parametrize("name", WITHIN)
def test_a_limit_itself_is_accepted(keel, name):
    make, megabytes = WITHIN[name]
    assert re.search("ready to train|smallest budget", run(keel, megabytes, *make()).stdout)


@pytest.mark.parametrize("name", TANGLED)
def test_many_faults_take_linear_time(keel, name):
    make, words = TANGLED[name]
    assert words in run(keel, 96, *make(), code=2).stderr


@long
def test_the_largest_photo_takes_three_bytes_a_pixel(keel):
    assert "ready to train" in run(keel, 96 + 716, *blank_png(20_000, 12_500)).stdout


def test_a_table_larger_than_memory_is_named(keel):
    rows = b"0 1:1\n1 50000:1\n" * 2000
    assert "data does not fit in memory" in run(keel, 96, *table(rows), code=3).stderr
