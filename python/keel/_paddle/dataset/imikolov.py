"""The Penn Treebank as Mikolov prepared it: n-grams or sentences of word ids."""

import enum
import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from keel._errors import InputError
from keel._paddle.dataset.common import cached, reading
from keel.fluid._readers import Reader

# As under Paddle on Python 3, the file's words are bytes and the three markers are str.
Word = bytes | str


class DataType(enum.IntEnum):
    NGRAM = 1
    SEQ = 2


def _sentences(part: str) -> list[list[Word]]:
    path = cached("imikolov", "simple-examples.tgz", "imikolov%2Fsimple-examples.tgz")
    with reading(path), tarfile.open(path) as archive:
        lines = archive.extractfile(f"./simple-examples/data/ptb.{part}.txt") or ()
        return [["<s>", *line.split(), "<e>"] for line in lines]


def build_dict(min_word_freq: int = 50) -> dict[Word, int]:
    """The words seen more often than this, most frequent first, and then `<unk>`."""
    counts = Counter(w for part in ("train", "valid") for line in _sentences(part) for w in line)
    words = [word for word, count in counts.items() if count > min_word_freq]
    words.sort(key=lambda word: (-counts[word], word.encode() if isinstance(word, str) else word))
    return {word: index for index, word in enumerate([*words, "<unk>"])}


def _reader(part: str, ids: Mapping[Word, int], n: int, data_type: DataType) -> Reader[Any]:
    if DataType(data_type) == DataType.NGRAM and n < 1:
        raise InputError(f"imikolov: n is {n}, and an n-gram needs at least 1")

    def samples() -> Iterator[Any]:
        for sentence in _sentences(part):
            line = [ids.get(word, ids["<unk>"]) for word in sentence]
            if data_type == DataType.NGRAM:
                yield from (tuple(line[end - n : end]) for end in range(n, len(line) + 1))
            elif not 0 < n < len(line) - 1:
                yield line[:-1], line[1:]

    return samples


def train(
    word_idx: Mapping[Word, int], n: int, data_type: DataType = DataType.NGRAM
) -> Reader[Any]:
    return _reader("train", word_idx, n, data_type)


def test(word_idx: Mapping[Word, int], n: int, data_type: DataType = DataType.NGRAM) -> Reader[Any]:
    return _reader("valid", word_idx, n, data_type)
