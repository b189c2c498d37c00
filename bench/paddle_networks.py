"""The workloads' networks in Paddle."""

import paddle
from paddle import Tensor, nn

from bench.workloads import CLASSES

OUTPUTS_PER_PRIOR = 4 + 1 + CLASSES


def unit(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> list[nn.Layer]:
    conv = nn.Conv2D(inputs, outputs, size, stride, size // 2, groups=groups, bias_attr=False)
    return [conv, nn.BatchNorm2D(outputs), nn.ReLU()]


def mlp() -> nn.Layer:
    hidden = [nn.Linear(128, 470), nn.ELU(), nn.Linear(470, 470), nn.ELU()]
    return nn.Sequential(*hidden, nn.Linear(470, CLASSES))


def cnn() -> nn.Layer:
    body = [*unit(1, 32, 3), nn.MaxPool2D(2), *unit(32, 64, 3), nn.MaxPool2D(2), nn.Flatten()]
    return nn.Sequential(*body, nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, CLASSES))


def resnet50() -> nn.Layer:
    return paddle.vision.models.resnet50(num_classes=CLASSES)


def separable(inputs: int, outputs: int, blocks: int, stride: int = 2) -> list[nn.Layer]:
    layers = [*unit(inputs, inputs, 3, stride, groups=inputs), *unit(inputs, outputs, 1)]
    return layers + (separable(outputs, outputs, blocks - 1, 1) if blocks > 1 else [])


def extra(inputs: int, width: int) -> list[nn.Layer]:
    return [*unit(inputs, width, 1), *unit(width, 2 * width, 3, stride=2)]


class MobileNetSsd(nn.Layer):
    """Gives [N, priors, outputs]."""

    def __init__(self) -> None:
        super().__init__()
        body = unit(3, 32, 3, stride=2) + separable(32, 64, 1, stride=1)
        body += separable(64, 128, 2) + separable(128, 256, 2) + separable(256, 512, 6)
        # The layers that lead to each feature map, its channels, and a cell's priors.
        maps = [
            (body, 512, 3),
            (separable(512, 1024, 2), 1024, 6),
            (extra(1024, 256), 512, 6),
            (extra(512, 128), 256, 6),
            (extra(256, 128), 256, 6),
            (extra(256, 64), 128, 6),
        ]
        self.stages = nn.LayerList([nn.Sequential(*layers) for layers, _, _ in maps])
        self.heads = nn.LayerList(
            [nn.Conv2D(width, priors * OUTPUTS_PER_PRIOR, 1) for _, width, priors in maps]
        )

    def forward(self, x: Tensor) -> Tensor:
        answers = []
        for number, stage in enumerate(self.stages):
            x = stage(x)
            cells = self.heads[number](x).transpose([0, 2, 3, 1])
            answers.append(cells.reshape([0, -1, OUTPUTS_PER_PRIOR]))
        return paddle.concat(answers, 1)


NETWORKS = {"mlp": mlp, "cnn": cnn, "resnet50": resnet50, "mobilenet-ssd": MobileNetSsd}
