"""Keel's built-in models in PyTorch, with the same names for their weights."""

from collections import OrderedDict

import torchvision
from torch import nn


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


NETWORKS = {"mlp": mlp, "cnn": cnn, "resnet50": resnet50}
