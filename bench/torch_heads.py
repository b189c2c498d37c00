"""Keel's `ssd` and `decoder` heads in PyTorch, with the same names for their weights.

Both take a body's feature maps, finest first. Their parts are numbered by map, from 1.
"""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

Layers = dict[str, nn.Module]


def unit(
    names: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> Layers:
    """A convolution, a batch norm and, if `names` has a third word, a ReLU."""
    layers = [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]
    return dict(zip(names.split(), layers, strict=False))


def chain(layers: Layers) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def plain(inputs: int, outputs: int, blocks: int, stride: int = 1) -> nn.Sequential:
    first = chain(unit("conv bn relu", inputs, outputs, 3, stride))
    rest = [chain(unit("conv bn relu", outputs, outputs, 3)) for _ in range(blocks - 1)]
    return nn.Sequential(first, *rest)


class Level(nn.Module):
    """Of a feature pyramid."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = unit("conv bn", inputs, width, 1).values()
        self.conv2, self.bn2, self.relu = unit("conv bn relu", width, width, 3).values()

    def forward(self, x: Tensor, above: Tensor | None) -> tuple[Tensor, Tensor]:
        x = self.bn1(self.conv1(x))
        if above is not None:
            x = x + interpolate(above, x.shape[2:], mode="nearest")
        return self.relu(self.bn2(self.conv2(x))), x


class Ssd(nn.Module):
    """Gives [N, priors, outputs]. `priors` counts those of one cell, on each of the last maps."""

    def __init__(
        self,
        widths: Sequence[int],
        outputs: int,
        *,
        priors: Sequence[int],
        extras: Sequence[int],
        pyramid: int = 0,
        size: int = 3,
    ) -> None:
        super().__init__()
        self.outputs = outputs
        self.extras, self.pyramid, self.out = nn.ModuleDict(), nn.ModuleDict(), nn.ModuleDict()
        widths = list(widths)
        for width in extras:
            narrowing = unit("conv1 bn1 relu1", widths[-1], width, 1)
            widths.append(2 * width)
            halving = unit("conv2 bn2 relu2", width, 2 * width, 3, stride=2)
            self.extras[str(len(widths))] = chain(narrowing | halving)
        for number, each in enumerate(priors, len(widths) - len(priors) + 1):
            if pyramid:
                self.pyramid[str(number)] = Level(widths[number - 1], pyramid)
            inputs = pyramid or widths[number - 1]
            self.out[str(number)] = nn.Conv2d(inputs, each * outputs, size, padding=size // 2)

    def forward(self, maps: list[Tensor], _photos: Tensor) -> Tensor:
        for extra in self.extras.values():
            maps = [*maps, extra(maps[-1])]
        numbered = {str(number): x for number, x in enumerate(maps, 1)}
        above = None
        for number, level in reversed(list(self.pyramid.items())):
            numbered[number], above = level(numbered[number], above)
        answers = (out(numbered[number]).permute(0, 2, 3, 1) for number, out in self.out.items())
        return torch.cat([x.reshape(len(x), -1, self.outputs) for x in answers], 1)


class Step(nn.Module):
    """Of a decoder."""

    def __init__(
        self, widths: tuple[int, int, int], blocks: int, upsample: str, project: bool
    ) -> None:
        super().__init__()
        coarse, fine, width = widths
        transposed = upsample == "transposed"
        self.mode = "nearest" if upsample == "nearest" else "bilinear"
        self.enlarge = nn.ConvTranspose2d(coarse, width, 2, 2) if transposed else nn.Identity()
        self.project = chain(unit("conv bn relu", fine, width, 1) if project else {})
        joined = (width if transposed else coarse) + (width if project else fine)
        self.blocks = plain(joined, width, blocks)

    def forward(self, x: Tensor, finer: Tensor) -> Tensor:
        x = interpolate(self.enlarge(x), finer.shape[2:], mode=self.mode)
        result: Tensor = self.blocks(torch.cat([x, self.project(finer)], 1))
        return result


class Decoder(nn.Module):
    """Gives [N, H, W, outputs]."""

    def __init__(
        self,
        widths: Sequence[int],
        outputs: int,
        *,
        filters: Sequence[int],
        blocks: int = 1,
        upsample: str = "bilinear",
        project: bool = False,
    ) -> None:
        super().__init__()
        self.steps = nn.ModuleDict()
        coarse = widths[-1]
        for number, width in zip(range(len(widths) - 1, 0, -1), filters, strict=False):
            step_widths = coarse, widths[number - 1], width
            self.steps[str(number)] = Step(step_widths, blocks, upsample, project)
            coarse = width
        self.out = nn.Conv2d(coarse, outputs, 1)

    def forward(self, maps: list[Tensor], photos: Tensor) -> Tensor:
        x = maps[-1]
        for number, step in self.steps.items():
            x = step(x, maps[int(number) - 1])
        logits: Tensor = interpolate(self.out(x), photos.shape[2:], mode="bilinear")
        return logits.permute(0, 2, 3, 1)


class Headed(nn.Module):
    """A body, and a head. `path` names the body's layers in order; a * marks a feature map."""

    def __init__(self, body: Layers, path: str, head: nn.Module) -> None:
        super().__init__()
        for name, layer in body.items():
            self.add_module(name, layer)
        self.path, self.head = path.split(), head

    def forward(self, photos: Tensor) -> Tensor:
        x, maps = photos, []
        for name in self.path:
            x = self.get_submodule(name.rstrip("*"))(x)
            if name.endswith("*"):
                maps.append(x)
        result: Tensor = self.head(maps, photos)
        return result
