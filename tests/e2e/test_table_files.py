"""Tables through the command: other spellings train the same weights, and faults stop the run."""

import gzip
import re
import subprocess

from helpers import table_rows

ROWS = table_rows(rows=60)
TRAIN = ("train", "--model", "mlp", "--epochs", 1, "--set", "hidden=[8]")


def joined(separator, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def test_spellings_give_one_fingerprint(keel, tmp_path):
    indexed = [["", *ROWS[0]]] + [[str(i), *row] for i, row in enumerate(ROWS[1:])]
    sparse = [[row[-1]] + [f"{i}:{x}" for i, x in enumerate(row[:-1], 1)] for row in ROWS[1:]]
    exported = "Größen;;;;\r\n" + joined(";", end="\r\n").replace(".", ",")
    spellings = {
        "clean": joined(",").encode(),
        "spreadsheet": exported.encode("utf-16"),
        "packed": gzip.compress(joined("\t", ROWS[1:]).encode()),
        "indexed": joined(",", indexed).encode(),
        "libsvm": joined(" ", sparse).encode(),
    }
    fingerprints = {}
    for name, content in spellings.items():
        (tmp_path / name).write_bytes(content)
        fingerprints[name] = keel.json(*TRAIN, "--data", name)["fingerprint"]
    assert fingerprints == dict.fromkeys(spellings, fingerprints["clean"])


def test_all_faults_are_named_before_a_run_begins(keel, tmp_path):
    rows = [list(row) for row in ROWS]
    rows[3][1], rows[7][-1], rows[9] = "high", "", rows[9][:2]
    (tmp_path / "t.csv").write_text(joined(",", rows))
    message = keel.run(*TRAIN, "--data", "t.csv", "--out", "run", code=2).stderr
    assert 't.csv:4: column "x2": "high" is not a number' in message
    assert 't.csv:8: the label, in column "label", is missing' in message
    assert "t.csv:10: the row has 2 cells" in message
    assert not (tmp_path / "run" / "weights.safetensors").exists()


def test_the_data_fingerprint_follows_what_is_fed(keel, tmp_path):
    def fingerprint(text, *options):
        (tmp_path / "t.csv").write_text(text)
        message = keel.run(*TRAIN, "--data", "t.csv", *options).stderr
        return re.search(r"^data fingerprint ([0-9a-f]{16})$", message, re.MULTILINE)[1]

    clean = joined(",")
    same = [fingerprint(clean), fingerprint(joined(";", ROWS[1:]), "--seed", 1, "--lr", 0.1)]
    assert same[0] == same[1]
    other = [
        fingerprint(clean.replace(ROWS[5][0], "9.5")),
        fingerprint(clean.replace("class0", "class1", 1)),
        fingerprint(joined(",", ROWS[:0:-1])),
        fingerprint(clean, "--val", 0.2),
    ]
    assert len({*same, *other}) == 1 + len(other)


def test_a_comma_decimal_locale_changes_nothing(keel, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    german = {"LOCPATH": str(tmp_path), "LC_ALL": "de"}
    assert subprocess.check_output(["/usr/bin/locale", "decimal_point"], env=german) == b",\n"
    (tmp_path / "t.csv").write_text(joined(","))
    records = []
    for run, env in [("plain", {"LC_ALL": "C"}), ("german", german)]:
        keel.run(*TRAIN, "--data", "t.csv", "--lr", 0.01, "--out", run, env=env)
        records.append(keel.run("predict", run, "t.csv", env=env).stdout)
    assert records[0] == records[1]
