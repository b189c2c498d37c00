"""The man page as man shows it, and the completion as bash does it, against `keel VERB --help`."""

import os
import pty
import re
import shutil
import subprocess

import pytest

from helpers import HANG_SECONDS, Keel

OPTION = r"--[a-z][\w-]*"


@pytest.fixture(scope="module")
def helps(keel_path):
    """Each verb's help, by its name."""
    keel = Keel([str(keel_path)], keel_path.parent)
    verbs = re.findall(r"^  (\w+)  ", keel.run("--help").stdout, re.MULTILINE)
    assert "train" in verbs
    return {verb: keel.run(verb, "--help").stdout for verb in verbs}


def options_in(text):
    """The options of a help, each with its argument and its comment."""
    return dict(re.findall(rf"^  ({OPTION}) (.*)", text, re.MULTILINE))


def squeezed(text):
    return " ".join(text.replace("`", "").split())


@pytest.fixture(scope="module")
def page(keel_path):
    if not shutil.which("man"):
        pytest.skip("the package man-db is not installed")
    env = {"LC_ALL": "C.UTF-8", "MANWIDTH": "80", "MANOPT": "", "MAN_KEEP_FORMATTING": ""}
    shown = Keel(["man"], keel_path.parent).run("--warnings=w", "--local-file", "keel.1", env=env)
    assert shown.stderr == ""
    return shown.stdout


def test_the_page_says_all_that_the_help_does(keel, helps, page):
    assert keel.run("--version").stdout.strip().capitalize() in page.splitlines()[-1]
    sections = dict(re.findall(r"^   (\w+): (.*?)(?=^ {0,3}\S)", page, re.MULTILINE | re.DOTALL))
    assert list(sections) == list(helps)
    for verb, text in helps.items():
        section = squeezed(sections[verb])
        shared = re.findall(OPTION, section.partition("As for train:")[2].partition("Example")[0])
        assert squeezed(text.partition("Example:")[2]) in section
        assert set(shared) <= set(options_in(text))
        for option, rest in options_in(text).items():
            home = squeezed(sections["train"]) if option in shared else section
            assert squeezed(f"{option} {rest}") in home


@pytest.fixture(scope="module")
def bash(keel_path, tmp_path_factory):
    """Types keys at an interactive bash, and gives the line that they leave."""
    folder = tmp_path_factory.mktemp("bash")
    (folder / "flowers.csv").touch()
    (folder / "photos").mkdir()
    start = folder / "photos" / ".start"
    start.write_text(
        f"set -u; source '{keel_path.parent}/keel.bash'\n"
        """bind -x '"\\C-t": printf "<%s>\\n" "$READLINE_LINE"; READLINE_LINE='\n"""
    )
    env = {"TERM": "dumb", "INPUTRC": "/dev/null", "HISTFILE": "", "PATH": os.environ["PATH"]}
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command = ["timeout", "-sKILL", str(HANG_SECONDS), "bash", "--rcfile", start, "-i"]
    shell = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **terminal)
    os.close(theirs)

    def line_after(keys):
        os.write(ours, f"{keys}\x14".encode())
        shown = ""
        while not (line := re.search(r"<(keel .*)>\r?\n", shown)):
            shown += os.read(ours, 4096).decode()
        assert "bash:" not in shown.rpartition("no job control")[2]
        return line[1]

    yield line_after
    os.close(ours)
    shell.wait()


def offers(bash, start):
    """Escape and * make bash insert all that it can offer."""
    return set(bash(f"{start}\x1b*").split()[start.count(" ") :])


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("keel tr", "ain "),
        ("keel --v", "ersion "),
        ("keel help pre", "dict "),
        ("keel train --ski", "p-bad "),
        ("keel train --model resnet5", "0 "),
        ("keel train --model=resnet5", "0 "),
        ("keel export run --format o", "nnx "),
        ("keel train --set weight_d", "ecay="),
        ("keel train --set=weight_d", "ecay="),
        ("keel train --set schedule=cos", "ine "),
        ("keel train --set=schedule=cos", "ine "),
        ("keel predict run --set channel_order=b", "gr "),
        ("keel train --set schedule=cosine --opt", "imizer "),
        ("keel train --data ph", "otos/"),
        ("keel train --data=fl", "owers.csv "),
        ("keel train --balance fl", "owers.csv "),
        ("keel predict photos fl", "owers.csv "),
        ("keel train fl", "owers.csv "),
        ("keel train --epochs fl", ""),
        ("keel eval --epo", ""),
        ("keel nonsense --mod", ""),
    ],
)
def test_a_tab_completes(bash, typed, added):
    assert bash(f"{typed}\t") == typed + added


def test_bash_offers_all_that_the_help_does(bash, helps):
    assert offers(bash, "keel ") == {*helps, "help"}
    for verb, text in helps.items():
        assert offers(bash, f"keel {verb} --") == {*options_in(text), "--help"}
    models = helps["train"].partition("Models:")[2].partition("Example:")[0].split()
    assert "mlp" in models
    assert offers(bash, "keel train --model ") == set(models)
    assert bash("keel train --precision=\x1b*") == "keel train --precision=bf16 fp32 "
