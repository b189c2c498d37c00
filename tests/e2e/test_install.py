"""What `cmake --install` and CPack make of this build. `make test-install` starts from nothing."""

import re
import shutil

import pytest

from helpers import ROOT, Keel


def run(*command, folder=None):
    return Keel([], folder).run(*command).stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def build(keel_path):
    if re.search(rb"__([amt]san_init|ubsan_handle)", keel_path.read_bytes()):
        pytest.skip("a build with sanitizers is not for installing")
    return keel_path.parent


@pytest.fixture(scope="module")
def version(keel_path):
    return run(keel_path, "--version").split()[1]


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    # Naming the one component spares the manifest of a real installation.
    run("cmake", "--install", build, "--prefix", folder / "first", "--component", "Unspecified")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def deb(build, tmp_path_factory):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("the package dpkg-dev is not installed")
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder)
    return next(folder.glob("*.deb"))


def test_the_prefix_holds_these_files_and_no_others(prefix, version):
    lib = next(prefix.rglob("libkeel.so")).parent.relative_to(prefix)
    package = ["Config", "ConfigVersion", "Targets", "Targets-CONFIG"]
    assert {re.sub(r"Targets-\w+", "Targets-CONFIG", name) for name in files_in(prefix)} == {
        "bin/keel",
        *(f"include/{name}" for name in files_in(ROOT / "include")),
        *(f"{lib}/libkeel.so{end}" for end in ["", ".0", f".{version}"]),
        *(f"{lib}/cmake/keel/keel{name}.cmake" for name in package),
        f"{lib}/pkgconfig/keel.pc",
        "share/bash-completion/completions/keel",
        "share/doc/keel/copyright",
        "share/man/man1/keel.1",
    }
    headers = run("objdump", "--private-headers", prefix / lib / "libkeel.so")
    assert re.search(r"SONAME +libkeel\.so\.0\n", headers)
    assert not re.search("RPATH|RUNPATH", headers)


def test_a_stranger_can_train_and_build_from_a_prefix_that_has_moved(prefix, tmp_path):
    run(ROOT / "tests/install/use-prefix.sh", prefix, folder=tmp_path)


def test_cmake_finds_the_headers_through_a_link_to_the_libraries(prefix, tmp_path):
    """As on systems whose /lib is a link to /usr/lib."""
    lib = next(prefix.glob("lib*"))
    (tmp_path / lib.name).symlink_to(lib)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(user NONE)\nfind_package(keel REQUIRED)\n"
        "get_target_property(found keel::keel INTERFACE_INCLUDE_DIRECTORIES)\n"
        'message(STATUS "[${found}]")\n'
    )
    package = tmp_path / next(prefix.rglob("keelConfig.cmake")).parent.relative_to(prefix)
    printed = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-Dkeel_DIR={package}")
    assert f"[{prefix}/include]" in printed


def test_the_deb_holds_the_same_files(deb, prefix, tmp_path):
    run("dpkg", "--extract", deb, tmp_path)
    wanted = {f"usr/{name}".replace("keel.1", "keel.1.gz") for name in files_in(prefix)}
    assert files_in(tmp_path) == wanted
    assert (tmp_path / "usr/share/doc/keel/copyright").read_text().startswith("MIT License")
    assert ".debug_info" not in run("objdump", "--section-headers", tmp_path / "usr/bin/keel")


def test_the_deb_has_the_cache_of_libraries_renewed(deb):
    assert run("dpkg", "--info", deb, "triggers") == "activate-noawait ldconfig\n"


def test_the_deb_depends_on_the_package_of_each_library(deb, keel_path, version):
    assert run("dpkg", "--field", deb, "Version") == f"{version}\n"
    depends = {item.split()[0] for item in run("dpkg", "--field", deb, "Depends").split(",")}
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", keel_path))
    held = run("dpkg", "--listfiles", *(f"{name}:{deb.stem.split('_')[2]}" for name in depends))
    assert "libc.so.6" in needed
    assert [library for library in needed if f"/{library}\n" not in held] == []
