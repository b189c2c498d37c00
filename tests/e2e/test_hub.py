"""--weights from the Hugging Face hub. Nothing here reaches a network: the cache is a folder of the
test's, and the only client on PATH is a script that copies from another folder."""

import json
import shutil
import signal
import sys

import numpy as np
import pytest
from PIL import Image

from helpers import read_safetensors, write_safetensors

NAME = "timm/resnet18.a1_in1k"
FOLDER = "models--timm--resnet18.a1_in1k"
COMMIT = "0123456789abcdef" * 2 + "01234567"
STEM = np.random.RandomState(0).normal(size=(64, 3, 7, 7)).astype(np.float32)
PREPARATION = {
    "input_size": [3, 24, 16],
    "crop_pct": 0.75,
    "interpolation": "bicubic",
    "mean": [0.25, 0.5, 0.75],
    "std": [0.5, 0.25, 0.125],
}
CONFIG = {"architecture": "resnet18", "pretrained_cfg": PREPARATION | {"tag": "a1_in1k"}}
# A model that is quick to train and shares only its first convolution with ResNet's.
STEM_ONLY = "layers: [conv: {filters: 64, size: 7, bias: false}, global_pool]"
PLACES = {
    "HF_HUB_CACHE": "",
    "HUGGINGFACE_HUB_CACHE": "",
    "HF_HOME": "hub",
    "XDG_CACHE_HOME": "huggingface/hub",
    "HOME": ".cache/huggingface/hub",
}


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Photos, an empty cache in cache/, and an empty PATH in bin/."""
    for index in range(4):
        path = tmp_path / f"photos/class{index % 2}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (30, 26), (60 * index, 90, 200)).save(path)
    (tmp_path / "stem.yaml").write_text(STEM_ONLY)
    (tmp_path / "bin").mkdir()
    for variable in [*PLACES, "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_ENDPOINT"]:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def fill(cache, config=CONFIG):
    """Lays a repository out as the client does, and returns its snapshot."""
    root = cache / FOLDER
    snapshot = root / "snapshots" / COMMIT
    for folder in (snapshot, root / "blobs", root / "refs"):
        folder.mkdir(parents=True)
    (root / "refs/main").write_text(COMMIT)
    write_safetensors(root / "blobs/aa", {"conv1.weight": STEM})
    (snapshot / "model.safetensors").symlink_to("../../blobs/aa")
    if config:
        (root / "blobs/bb").write_text(config if isinstance(config, str) else json.dumps(config))
        (snapshot / "config.json").symlink_to("../../blobs/bb")
    return snapshot


def install_client(folder, body, name="hf"):
    path = folder / "bin" / name
    path.write_text(f"#!{sys.executable}\nimport os, shutil, sys, time\n{body}\n")
    path.chmod(0o755)


def command(verb, source, *options):
    return [verb, "--data", "photos", "--val", "none", "--weights", source, *options]


def plan(keel, source=f"hf:{NAME}", **options):
    return keel.run(*command("plan", source, "stem.yaml"), **options).stderr


def trained(keel, source, *options):
    """The weights and the data's description after a step that moves nothing."""
    still = ["--optimizer", "sgd", "--lr", "1e-30", "--steps", 1, "--out", "run"]
    keel.run(*command("train", source, "stem.yaml", *still, *options))
    arrays, metadata = read_safetensors(keel.folder / "run/weights.safetensors")
    return arrays, json.loads(metadata["keel.data"])


@pytest.mark.parametrize("config", [CONFIG, PREPARATION])
@pytest.mark.parametrize("as_folder", [False, True])
def test_weights_bring_their_preparation(keel, tmp_path, config, as_folder):
    snapshot = fill(tmp_path / "cache", config)
    arrays, data = trained(keel, snapshot if as_folder else f"hf:{NAME}")
    assert np.array_equal(arrays["conv1.weight"], STEM)
    assert data["shape"] == [24, 16, 3]
    assert data["photo"] == {
        "crop": 0.75,
        "filter": "bicubic",
        "order": "rgb",
        "mean": PREPARATION["mean"],
        "deviation": PREPARATION["std"],
    }


def test_an_option_overrides_only_its_own_part(keel, tmp_path):
    fill(tmp_path / "cache")
    _, data = trained(keel, f"hf:{NAME}", "--size", 12)
    assert (data["shape"], data["photo"]["mean"]) == ([12, 12, 3], PREPARATION["mean"])


def test_a_run_is_repeated_by_its_recipe_and_resumed_without_the_cache(keel, tmp_path):
    fill(tmp_path / "cache")
    keel.run(*command("train", f"hf:{NAME}", "stem.yaml", "--epochs=2", "--steps=1", "--out=run"))
    whole = keel.json("train", "run/recipe.yaml")
    shutil.rmtree(tmp_path / "cache")
    assert keel.json("train", "--resume", "--out", "run")["fingerprint"] == whole["fingerprint"]


def test_pretrained_and_the_architecture_name_each_other(keel, tmp_path):
    snapshot = fill(tmp_path / "cache")
    by_model = keel.run(*command("plan", "pretrained", "--model", "resnet18"))
    assert f"starting from 1 tensor of {snapshot}/model.safetensors" in by_model.stderr
    assert "layer4.1.conv2" in keel.run(*command("plan", f"hf:{NAME}")).stdout
    other = keel.run(*command("plan", f"hf:{NAME}", "--model", "resnet34"))
    assert "trained in resnet18, and the model is resnet34" in other.stderr


@pytest.mark.parametrize("first", range(len(PLACES)))
def test_the_cache_is_where_the_client_would_look(keel, tmp_path, monkeypatch, first):
    monkeypatch.delenv("HF_HUB_CACHE")
    variables = list(PLACES)[first:]
    snapshot = fill(tmp_path / variables[0] / PLACES[variables[0]])
    assert str(snapshot) in plan(keel, env={name: str(tmp_path / name) for name in variables})


@pytest.mark.parametrize("client", ["hf", "huggingface-cli"])
def test_the_client_is_asked_once(keel, tmp_path, client):
    fill(tmp_path / "remote")
    install_client(
        tmp_path,
        "print(*sys.argv[1:], file=open('asked', 'a')); print('chatter')\n"
        "shutil.copytree('remote', os.environ['HF_HUB_CACHE'], symlinks=True)",
        client,
    )
    for _ in range(2):
        assert keel.json(*command("plan", f"hf:{NAME}", "stem.yaml"))["planned_bytes"] > 0
    assert (tmp_path / "asked").read_text() == f"download {NAME} model.safetensors config.json\n"


def test_without_a_client_the_message_has_the_address(keel):
    message = plan(keel, code=2)
    assert "pip install huggingface_hub" in message
    assert f"https://huggingface.co/{NAME}/resolve/main/model.safetensors" in message
    assert "give that to --weights" in message
    mirrored = plan(keel, code=2, env={"HF_ENDPOINT": "https://mirror.example"})
    assert f"https://mirror.example/{NAME}/" in mirrored


def test_offline_no_client_is_run(keel, tmp_path):
    install_client(tmp_path, "open('asked', 'w')")
    assert "HF_HUB_OFFLINE forbids" in plan(keel, code=2, env={"HF_HUB_OFFLINE": "1"})
    assert not (tmp_path / "asked").exists()


def test_a_failing_client_is_quoted_without_its_colours(keel, tmp_path):
    install_client(tmp_path, r"sys.exit('noise\n' * 5000 + '\033[31mRepository not found\033[0m')")
    message = plan(keel, code=1)
    assert "\n  Repository not found\n" in message
    assert "/resolve/main/model.safetensors" in message


def test_a_repository_without_safetensors_is_named(keel, tmp_path):
    install_client(tmp_path, "")
    assert f"{NAME} has no model.safetensors" in plan(keel, code=2)


def test_a_download_can_be_interrupted(keel, tmp_path):
    install_client(tmp_path, "time.sleep(600)")
    with keel.start(*command("train", f"hf:{NAME}", "stem.yaml")) as process:
        assert f"downloading {NAME}" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "stopped while downloading" in process.communicate(timeout=300)[1]
    assert not (tmp_path / "runs").exists()


def test_weights_that_timm_cached_alone_come_with_a_warning(keel, tmp_path):
    fill(tmp_path / "cache", config=None)
    assert "the cache has no config.json" in plan(keel)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('{\n"mean": [0.5,]}', "config.json:2: this is not valid JSON"),
        ({"std": [0.5, 0, 0.5]}, "std must be"),
        ({"mean": [0.5, 0.5]}, "one for each of the three channels"),
        ({"input_size": [224, 224]}, "[channels, height, width]"),
        ({"interpolation": "lanczos"}, "lanczos"),
    ],
)
def test_a_bad_configuration_is_named(keel, tmp_path, config, words):
    fill(tmp_path / "cache", config)
    message = plan(keel, code=2)
    assert "config.json" in message
    assert words in message


@pytest.mark.parametrize("name", ["", "resnet18", "a/b/c", "../b", "a/..", "-a/b", "a--b/c"])
def test_a_bad_name_is_refused(keel, name):
    assert "is not the name of a model on the hub" in plan(keel, f"hf:{name}", code=2)


def test_a_source_that_means_nothing_lists_those_that_do(keel):
    assert "hf:ORG/NAME or pretrained" in plan(keel, NAME, code=2)
    assert "needs a --model; these have some: resnet18," in plan(keel, "pretrained", code=2)
    refusal = keel.run(*command("plan", "pretrained", "--model", "mobilenet"), code=2)
    assert "no pretrained weights for mobilenet" in refusal.stderr
