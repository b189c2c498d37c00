"""Keel's built-in models in PyTorch, with the same names for their weights."""

from collections import OrderedDict
from itertools import pairwise

import torchvision
from torch import nn

from bench.torch_heads import Decoder, Headed, Layers, Ssd, chain, plain, unit

# A detector's outputs besides its classes: four offsets and the background.
BESIDES_CLASSES = 5
RESNET18_WIDTHS = [64, 64, 128, 256, 512]


def mlp(sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    (features,) = sample_shape
    layers = OrderedDict(
        fc1=nn.Linear(features, 470),
        elu1=nn.ELU(inplace=True),
        fc2=nn.Linear(470, 470),
        elu2=nn.ELU(inplace=True),
        fc3=nn.Linear(470, classes),
    )
    return nn.Sequential(layers)


def cnn(sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    height, width = sample_shape
    layers = OrderedDict(
        conv1=nn.Conv2d(1, 32, 3, padding=1, bias=False),
        bn1=nn.BatchNorm2d(32),
        relu1=nn.ReLU(inplace=True),
        pool1=nn.MaxPool2d(2),
        conv2=nn.Conv2d(32, 64, 3, padding=1, bias=False),
        bn2=nn.BatchNorm2d(64),
        relu2=nn.ReLU(inplace=True),
        pool2=nn.MaxPool2d(2),
        flatten=nn.Flatten(),
        fc1=nn.Linear(64 * (height // 4) * (width // 4), 128),
        relu3=nn.ReLU(inplace=True),
        fc2=nn.Linear(128, classes),
    )
    return nn.Sequential(layers)


def resnet50(_sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    network: nn.Module = torchvision.models.resnet50(num_classes=classes)
    return network


def separable(inputs: int, outputs: int, stride: int) -> nn.Module:
    depthwise = unit("conv_dw bn1 relu1", inputs, inputs, 3, stride, groups=inputs)
    return chain(depthwise | unit("conv_pw bn2 relu2", inputs, outputs, 1))


def mobilenet_ssd(_sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    widths, stages = [64, 128, 256, 512, 1024], nn.Sequential()
    for width, blocks in zip(widths, [1, 2, 2, 6, 2], strict=True):
        first = separable(width // 2, width, 1 if width == widths[0] else 2)
        stages.append(
            nn.Sequential(first, *(separable(width, width, 1) for _ in range(blocks - 1)))
        )
    body = unit("conv_stem bn1 relu", 3, 32, 3, stride=2) | {"blocks": stages}
    outputs = BESIDES_CLASSES + classes
    head = Ssd(widths, outputs, priors=[3, 6, 6, 6, 6, 6], extras=[256, 128, 128, 64], size=1)
    path = "conv_stem bn1 relu blocks.0* blocks.1* blocks.2* blocks.3* blocks.4*"
    return Headed(body, path, head)


def on_resnet18(head: nn.Module) -> nn.Module:
    body = dict(torchvision.models.resnet18().named_children())
    del body["avgpool"], body["fc"]
    return Headed(body, "conv1 bn1 relu* maxpool layer1* layer2* layer3* layer4*", head)


def resnet18_ssd(_sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    outputs = BESIDES_CLASSES + classes
    return on_resnet18(
        Ssd(RESNET18_WIDTHS, outputs, priors=[4, 6, 6, 4], extras=[128], pyramid=128)
    )


def resnet18_unet(_sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    return on_resnet18(Decoder(RESNET18_WIDTHS, classes, filters=[128, 64, 64], project=True))


def unet(_sample_shape: tuple[int, ...], classes: int) -> nn.Module:
    widths = [16, 32, 64, 128, 256]
    body: Layers = {"pool": nn.MaxPool2d(2)}
    for number, (inputs, width) in enumerate(pairwise([3, *widths]), 1):
        body[f"layer{number}"] = plain(inputs, width, blocks=2)
    head = Decoder(widths, classes, filters=[128, 64, 32, 16], blocks=2, upsample="transposed")
    return Headed(body, "layer1* pool layer2* pool layer3* pool layer4* pool layer5*", head)


NETWORKS = {
    "mlp": mlp,
    "cnn": cnn,
    "resnet50": resnet50,
    "mobilenet-ssd": mobilenet_ssd,
    "resnet18-ssd": resnet18_ssd,
    "unet": unet,
    "resnet18-unet": resnet18_unet,
}
