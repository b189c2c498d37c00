"""Writes the weights of one of timm's models, or of a twin in bench/, with a seeded batch and
PyTorch's results on it, as one safetensors file. To record a case in SMALL again:

PYTHONPATH=. .peers/bin/python tests/e2e/timm_cases.py NAME tests/e2e/data/timm_NAME.safetensors
"""

import copy
import sys
from collections import OrderedDict

import timm
import torch
from safetensors.torch import save_file
from timm.layers import BatchNormAct2d
from timm.models._efficientnet_blocks import DepthwiseSeparableConv
from timm.models.resnet import BasicBlock, Bottleneck, downsample_conv
from torch import nn

from bench.torch_heads import Decoder, Headed, Ssd, plain
from bench.torch_networks import NETWORKS

SMOOTHING = 0.1
HEADED_SIDES = {"mobilenet-ssd": 300, "resnet18-ssd": 150, "unet": 75, "resnet18-unet": 100}


def stages():
    """Each kind of stage, with and without a stride and a projection."""

    def separable(inputs, outputs, stride):
        options = {"noskip": True, "pw_act": True, "norm_layer": BatchNormAct2d}
        return DepthwiseSeparableConv(inputs, outputs, stride=stride, **options)

    layers = OrderedDict(
        layer1=nn.Sequential(BasicBlock(3, 4, 2, downsample_conv(3, 4, 1, 2)), BasicBlock(4, 4)),
        layer2=nn.Sequential(Bottleneck(4, 2, 1, downsample_conv(4, 8, 1)), Bottleneck(8, 2)),
        layer3=nn.Sequential(Bottleneck(8, 2, 2, downsample_conv(8, 8, 1, 2))),
        layer4=nn.Sequential(separable(8, 6, 2), separable(6, 6, 1)),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc1=nn.Linear(6, 5),
    )
    return nn.Sequential(layers)


def under(head):
    body = {"layer1": plain(3, 3, 1), "pool": nn.MaxPool2d(2), "layer2": plain(3, 4, 2)}
    body["layer3"] = plain(4, 5, 1, stride=2)
    return Headed(body, "layer1* pool layer2* layer3*", head)


SMALL = {
    "stages": stages,
    "ssd": lambda: under(Ssd([3, 4, 5], 6, priors=[3, 2, 1], extras=[2], pyramid=3)),
    "decoder": lambda: under(Decoder([3, 4, 5], 3, filters=[4], upsample="nearest", project=True)),
    "transposed": lambda: under(Decoder([3, 4, 5], 3, filters=[4, 2], upsample="transposed")),
}


def settled(network, images):
    """Gives a new network norms that are neither constant nor far from fitting its input."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.2, 0.6)
            nn.init.uniform_(module.bias, -0.1, 0.5)
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(images + 0.3 * torch.randn_like(images))
    return network


def pictures(count, side):
    """Noise at several scales, so that deep layers also see something that varies."""
    octaves = (torch.randn(count, 3, cells, cells) for cells in (2, 7, 28, side))
    return sum(nn.functional.interpolate(x, side, mode="bilinear") for x in octaves) / 1.5


def network_and_images(name):
    torch.manual_seed(0)
    if name in ("resnet18", "resnet50"):
        return timm.create_model(f"{name}.a1_in1k", pretrained=True), pictures(4, 224)
    if name in SMALL:
        network, images = SMALL[name](), pictures(5, 19 if name == "stages" else 11)
    elif name in HEADED_SIDES:
        network, images = NETWORKS[name]((), 3), pictures(4, HEADED_SIDES[name])
    elif name == "mobilenet":
        network, images = timm.create_model("mobilenetv1_100", act_layer="relu"), pictures(4, 224)
    else:
        network, images = timm.create_model(name), pictures(4, 96)
    return settled(network, images), images


def gradients(network, images, labels, dtype, training):
    network = copy.deepcopy(network).to(dtype).train(training)
    logits = network(images.to(dtype))
    rows = logits.flatten(0, -2)
    nn.functional.cross_entropy(rows, labels.flatten(), label_smoothing=SMOOTHING).backward()
    return {name: parameter.grad.float() for name, parameter in network.named_parameters()}


def case(name):
    network, images = network_and_images(name)
    with torch.no_grad():
        logits = network.eval()(images)
    labels = torch.randint(logits.shape[-1], logits.shape[:-1])
    tensors = {"input": images.permute(0, 2, 3, 1), "labels": labels.float(), "logits": logits}
    if name in (*SMALL, *HEADED_SIDES, "resnet18", "resnet50", "mobilenet"):
        for kind, dtype, training in [
            ("frozen", torch.float64, False),
            ("training", torch.float64, True),
            ("frozen32", torch.float32, False),
            ("training32", torch.float32, True),
        ]:
            found = gradients(network, images, labels, dtype, training)
            tensors |= {f"{kind}/{key}": value for key, value in found.items()}
    return {key: value.contiguous() for key, value in (tensors | network.state_dict()).items()}


if __name__ == "__main__":
    versions = {"torch": str(torch.__version__), "timm": timm.__version__}
    save_file(case(sys.argv[1]), sys.argv[2], versions)
