"""Readers of a run's report.html, metrics.csv and event file, which share nothing with Keel."""

import base64
import csv
import io
import struct
from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np
from PIL import Image

EVENTS = "events.out.tfevents.keel"


def read_metrics(run):
    """The rows, less their empty cells."""
    with (run / "metrics.csv").open(newline="") as file:
        return [{k: float(v) for k, v in row.items() if v != ""} for row in csv.DictReader(file)]


# ---- Events ----


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 255]
    return crc ^ 0xFFFFFFFF


def read_checked(file, count):
    data, (stored,) = file.read(count), struct.unpack("<I", file.read(4))
    crc = crc32c(data)
    assert stored == ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
    return data


def read_varint(file):
    byte = file.read(1)[0]
    return byte if byte < 128 else byte - 128 + 128 * read_varint(file)


def fields_of(message):
    """A protocol buffer's numbers and values."""
    file = io.BytesIO(message)
    readers = {
        0: lambda: read_varint(file),
        1: lambda: struct.unpack("<d", file.read(8))[0],
        2: lambda: file.read(read_varint(file)),
        5: lambda: struct.unpack("<f", file.read(4))[0],
    }
    while file.tell() < len(message):
        key = read_varint(file)
        yield key >> 3, readers[key & 7]()


def read_records(run):
    """Each event's fields, having checked its frame."""
    data = (run / EVENTS).read_bytes()
    file, records = io.BytesIO(data), []
    while file.tell() < len(data):
        (length,) = struct.unpack("<Q", read_checked(file, 8))
        records.append(dict(fields_of(read_checked(file, length))))
    return records


def read_events(run):
    """Each scalar's step, tag and value."""
    first, *rest = read_records(run)
    assert first[3] == b"brain.Event:2"
    values = [(event[2], dict(fields_of(v))) for event in rest for _, v in fields_of(event[5])]
    return [(step, value[1].decode(), value[2]) for step, value in values]


# ---- The page ----

VOID = {"meta", "img"}
# The end tags that HTML lets a table leave out: a start tag, and those that it closes.
CELLS = {"td", "th"}
ROWS = CELLS | {"tr"}
PARTS = ROWS | {"thead", "tbody", "tfoot"}
CLOSED_BY = {"td": CELLS, "th": CELLS, "tr": ROWS, "tbody": PARTS, "tfoot": PARTS}


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def all(self, tag=None, style=None):
        found = []
        for child in (c for c in self.children if isinstance(c, Element)):
            if tag in (None, child.tag) and style in (None, *child.styles):
                found.append(child)
            found += child.all(tag, style)
        return found

    @property
    def styles(self):
        return self.attributes.get("class", "").split()

    def __getitem__(self, name):
        return {element.attributes.get("id"): element for element in self.all()}.get(name)

    @property
    def rows(self):
        return [
            [cell.text.strip() for cell in row.all() if cell.tag in CELLS] for row in self.all("tr")
        ]

    @property
    def pixels(self):
        data = base64.b64decode(
            self.attributes["src"].removeprefix("data:image/png;base64,"), validate=True
        )
        return np.asarray(Image.open(io.BytesIO(data)))


class PageParser(HTMLParser):
    """Fails unless every element is closed in its order."""

    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def close_all(self, tags):
        while self.open[-1].tag in tags:
            self.open.pop()

    def handle_starttag(self, tag, attributes):
        self.close_all(CLOSED_BY.get(tag, ()))
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag not in VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        self.close_all(PARTS if tag == "table" else ())
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def read_page(run):
    parser = PageParser()
    parser.feed((run / "report.html").read_text(encoding="utf-8"))
    (page,) = parser.open
    return page


def page_above_the_plan(run):
    """What does not depend on the devices and the budget of the last command."""
    return (run / "report.html").read_bytes().split(b"<section id=memory>")[0]


def confusion_of(page):
    """The counts that are not 0, by truth and prediction."""
    head, *rows = page["confusion"].all("tr")
    names = [name.text for name in head.all("bdi")]
    assert [row.all("bdi")[0].text for row in rows] == names
    return {
        (truth, answer): int(cell.attributes["title"])
        for truth, row in zip(names, rows, strict=True)
        for answer, cell in zip(names, row.all("td"), strict=True)
        if cell.attributes
    }


def read_line(chart, style):
    """A line's epochs and values, read off the ticks as a person would, and one unit's worth."""
    (line,) = chart.all("polyline", style)
    x, y = np.array([point.split(",") for point in line.attributes["points"].split()], float).T

    def scale(ticks, coordinate):
        places = [float(tick.attributes[coordinate]) for tick in ticks]
        return np.polyfit(places, [float(tick.text) for tick in ticks], 1)

    ups = chart.all("text", "y")
    across = scale([t for t in chart.all("text") if t.text.isdigit() and not t.styles], "x")
    up = scale(ups, "y")
    return np.polyval(across, x), np.polyval(up, y), abs(up[0])
