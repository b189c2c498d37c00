"""What the two libraries show to a program that links them, and what they ask of the C library."""

import re
import subprocess

import pytest

from helpers import ROOT

LIBRARIES = {"libkeel.so": ["--dynamic"], "libkeel.a": []}

# glibc picks these by CPU, or keeps hidden state for them: either would break equal bits.
UNPORTABLE = (
    r"(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p)?|pow|erfc?)[fl]?|s?rand(om)?"
)
PRINTS_OR_EXITS = (
    r"(__)?v?printf(_chk)?|puts|putchar|perror|stdout|stderr|abort|_?exit|__assert_fail"
)


def symbols(keel_path, library, option):
    command = ["nm", "--portability", "--extern-only", option, *LIBRARIES[library], library]
    lines = subprocess.check_output(command, cwd=keel_path.parent, text=True).splitlines()
    return {re.split("[@ ]", line)[0] for line in lines if not line.endswith(":")}


def public_functions():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "keel").glob("*.h"))
    return set(re.findall(r"^KEEL_API [^(]*\b(keel_\w+)\(", headers, re.MULTILINE))


@pytest.mark.parametrize("library", LIBRARIES)
def test_exposes_the_public_functions_and_nothing_else(keel_path, library):
    assert "keel_perform" in public_functions()
    assert symbols(keel_path, library, "--defined-only") == public_functions()


@pytest.mark.parametrize("banned", [UNPORTABLE, PRINTS_OR_EXITS], ids=["maths", "output"])
def test_leaves_parts_of_the_c_library_alone(keel_path, banned):
    used = symbols(keel_path, "libkeel.so", "--undefined-only")
    assert "free" in used
    assert not [name for name in used if re.fullmatch(banned, name)]
