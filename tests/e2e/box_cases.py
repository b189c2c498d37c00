"""Seeded truths, and outputs like those of a half-trained detector, for box_probe and its peers."""

from dataclasses import asdict, dataclass

import numpy as np

# Rows, columns, min size, max size (0 for none), then ratios.
SMALL_MAPS = [[4, 5, 22, 0, 2], [2, 2, 44, 70, 3]]
MOBILENET_MAPS = [[19, 19, 60, 0, 2], [10, 10, 105, 150, 2, 3], [5, 5, 150, 195, 2, 3]]
MOBILENET_MAPS += [[3, 3, 195, 240, 2, 3], [2, 2, 240, 285, 2, 3], [1, 1, 285, 300, 2, 3]]


def lay_out(maps, width, height):
    """The priors as rows of centre and size."""
    priors = []
    for rows, columns, least, most, *ratios in maps:
        roots = np.sqrt([1, *(r for ratio in ratios for r in (ratio, 1 / ratio))])
        shapes = [(least * root, least / root) for root in roots]
        shapes += [(np.sqrt(least * most),) * 2] if most else []
        for y, x in np.ndindex(rows, columns):
            centre = (x + 0.5) / columns, (y + 0.5) / rows
            priors += [(*centre, w / width, h / height) for w, h in shapes]
    return np.array(priors)


def corners_as_in_fluid(maps, width, height):
    """The same priors, rounded where Fluid rounds: their last bits decide between equal matches."""
    single, corners = np.float32, []
    picture = single([width, height])
    for rows, columns, least, most, *ratios in maps:
        roots = np.sqrt([1, *(float(single(r)) for ratio in ratios for r in (ratio, 1 / ratio))])
        shapes = [(least * root, least / root) for root in roots]
        shapes += [(np.sqrt(single(least * most)),) * 2] if most else []
        for y, x in np.ndindex(rows, columns):
            centre = single([x + 0.5, y + 0.5]) * (picture / single([columns, rows]))
            for half in single(shapes) / 2:
                corners.append([*(centre - half) / picture, *(centre + half) / picture])
    return single(corners)


@dataclass
class Case:
    maps: list
    width: int
    height: int
    classes: int
    counts: list  # of each picture's truths
    top_k: int = 400
    keep: int = 200
    least_negatives: int = 3

    def priors(self):
        return lay_out(self.maps, self.width, self.height)

    def truths(self, random):
        """Rows of box, label and whether it is difficult."""
        sizes = random.uniform(0.05, 0.6, (sum(self.counts), 2))
        corners = random.uniform(0, 1 - sizes)
        labels = random.randint(self.classes > 2, self.classes, len(sizes))
        difficult = random.rand(len(sizes)) < 0.2
        # To MMEval, a recall of exactly 0.6 falls short of 6 * 0.1. So no class may have one.
        for label in set(labels):
            easy = np.flatnonzero((labels == label) & ~difficult)
            difficult[easy[:1]] = len(easy) % 5 == 0
        return np.c_[corners, corners + sizes, labels, difficult]

    def pictures(self):
        """For each: its truths, and outputs of [priors, 5 + classes].

        Of three classes or more, the first has no truth and the last no detection.
        """
        random, priors = np.random.RandomState(len(self.counts)), self.priors()
        for truths in np.split(self.truths(random), np.cumsum(self.counts)[:-1]):
            outputs = random.normal(size=(len(priors), 5 + self.classes))
            outputs[:, 4] += 3
            for truth in truths:
                centre, size = (truth[:2] + truth[2:4]) / 2, truth[2:4] - truth[:2]
                near = np.argsort(np.abs(priors - np.r_[centre, size]).sum(1), kind="stable")[:3]
                moves = (centre - priors[near, :2]) / priors[near, 2:] / 0.1
                growths = np.log(size / priors[near, 2:]) / 0.2
                outputs[near, :4] = np.c_[moves, growths] + random.normal(0, 0.6, (3, 4))
                outputs[near, 5 + int(truth[4])] = random.uniform(0, 6, 3)
            outputs[:, -1] -= 12 * (self.classes > 2)
            outputs[random.rand(len(priors)) < 0.05, 0] = 200  # out of the picture
            yield truths.astype(np.float32), outputs.astype(np.float32)

    def for_probe(self):
        pictures = [[array.ravel().tolist() for array in pair] for pair in self.pictures()]
        truths, outputs = zip(*pictures, strict=True)
        return asdict(self) | {"truths": truths, "outputs": outputs}


RECORDED = {
    "small": Case(SMALL_MAPS, 100, 80, 4, [3, 0, 1, 40, 7], top_k=30, keep=40),
    "empty": Case(SMALL_MAPS, 100, 80, 1, [0, 0, 0], keep=5),
}
LIVE = {
    "voc": Case(MOBILENET_MAPS, 300, 300, 20, [i * i % 23 for i in range(32)]),
    "fluid": Case(MOBILENET_MAPS, 300, 300, 2, [2, 0, 11, 1, 5], least_negatives=0),
    "crowd": Case(MOBILENET_MAPS, 300, 300, 3, [2000, 500, 0]),
}
CASES = RECORDED | LIVE
