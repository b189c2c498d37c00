"""The scores by class that `keel eval` gives, against NumPy on what `keel predict` answers."""

import re

import numpy as np
import pytest

from helpers import table_rows, write_table


def half_trained(keel, classes):
    """A run that still errs, the labels of new.csv, and the five likeliest classes of each row."""
    (keel.folder / "net.yaml").write_text("layers: [dense]\nval: none\nlr: 0.05\nepochs: 4\n")
    write_table(keel.folder / "train.csv", rows=max(60, 2 * classes), classes=classes)
    table = {"rows": 150, "classes": classes, "seed": 1}
    write_table(keel.folder / "new.csv", **table)
    keel.run("train", "net.yaml", "--data", "train.csv", "--task", "classify", "--out", "run")
    records = keel.predict("run", "new.csv", "--top", 5)
    ranked = [[v for k, v in record.items() if "prediction" in k] for record in records]
    return np.array([row[-1] for row in table_rows(**table)[1:]]), np.array(ranked)


def numpy_scores(name, labels, answers):
    right = ((labels == name) & (answers == name)).sum()
    precision, recall = (right / max((side == name).sum(), 1) for side in [answers, labels])
    f1 = 2 * precision * recall / (precision + recall) if right else 0
    scores = {"precision": precision, "recall": recall, "f1": f1}
    return pytest.approx({"name": name, "samples": (labels == name).sum()} | scores)


@pytest.mark.parametrize("classes", [2, 22, 1000])
def test_scores_match_numpy_and_fit_a_screen(keel, classes):
    labels, ranked = half_trained(keel, classes)
    answers = ranked[:, 0]
    result = keel.json("eval", "run", "--data", "new.csv")
    assert result["top5_accuracy"] == (ranked == labels[:, None]).any(1).mean()
    names = [item["name"] for item in result["classes"]]
    assert sorted(names) == sorted({*labels, *answers})
    assert result["classes"] == [numpy_scores(name, labels, answers) for name in names]
    wanted = {
        label: dict(zip(*np.unique(answers[labels == label], return_counts=True), strict=True))
        for label in labels
    }
    assert result["confusion"] == wanted

    text = keel.run("eval", "run", "--data", "new.csv").stdout
    assert text.count("\n") < 60 and max(map(len, text.splitlines())) <= 100
    assert ("top-5" in text) == (classes > 5)
    if classes < 1000:
        matrix = [line.split()[1:] for line in text.splitlines() if re.match(r" *\d+:", line)]
        assert matrix == [[str(wanted[a].get(b, ".")) for b in names] + [a] for a in names]
    else:
        mistakes = re.findall(r"(\d+)  (\w+), taken for (\w+)", text)
        counts = [n for a, row in wanted.items() for b, n in row.items() if a != b]
        assert [int(n) for n, _, _ in mistakes] == sorted(counts, reverse=True)[:20]
        assert all(wanted[a][b] == int(n) for n, a, b in mistakes)
