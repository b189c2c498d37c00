"""Clipping of gradients."""

from collections.abc import Callable, Sequence

from keel._errors import InputError
from keel.fluid._places import notice
from keel.fluid._refusals import missing_from, only
from keel.fluid.framework import Parameter, Program, default_main_program

__getattr__ = missing_from(__name__)

_Chooser = Callable[[Parameter], bool] | None


class GradientClipBase:
    def __init__(self, need_clip: _Chooser, **attrs: float) -> None:
        self._need_clip, self._attrs = need_clip, {k: float(v) for k, v in attrs.items()}

    def _attrs_for(self, parameter: Parameter) -> dict[str, float]:
        """Those of the op that updates it."""
        return self._attrs if self._need_clip is None or self._need_clip(parameter) else {}


class GradientClipByValue(GradientClipBase):
    def __init__(self, max: float, min: float | None = None, need_clip: _Chooser = None) -> None:
        super().__init__(need_clip, clip_min=-max if min is None else min, clip_max=max)


class GradientClipByNorm(GradientClipBase):
    def __init__(self, clip_norm: float, need_clip: _Chooser = None) -> None:
        super().__init__(need_clip, clip_norm=clip_norm)


class GradientClipByGlobalNorm(GradientClipBase):
    def __init__(
        self, clip_norm: float, group_name: str = "default_group", need_clip: _Chooser = None
    ) -> None:
        only("GradientClipByGlobalNorm", group_name=(group_name, "default_group"))
        super().__init__(need_clip, clip_global_norm=clip_norm)


def set_gradient_clip(
    clip: GradientClipBase,
    param_list: Sequence[Parameter | str] | None = None,
    program: Program | None = None,
) -> None:
    """For the parameters that exist by now, and for an optimizer that has yet to minimize."""
    block = (program or default_main_program()).global_block()
    if block.program._trains():
        notice("set_gradient_clip comes after minimize, so as in Fluid it has no effect")
    for item in block.all_parameters() if param_list is None else param_list:
        parameter = block.var(item) if isinstance(item, str) else item
        if not isinstance(parameter, Parameter):
            raise InputError(f"set_gradient_clip: {parameter.name} is not a parameter")
        parameter.gradient_clip_attr = clip
