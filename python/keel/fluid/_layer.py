"""What every layer is written with."""

from collections.abc import Sequence

from keel._errors import InputError
from keel.fluid import unique_name
from keel.fluid._refusals import only, unsupported
from keel.fluid._types import NUMPY_TYPES, DType, var_type
from keel.fluid.framework import (
    Parameter,
    Slots,
    Variable,
    default_main_program,
    default_startup_program,
)
from keel.fluid.initializer import Constant, Initializer, Xavier
from keel.fluid.param_attr import Attr, to_param_attr


def initialise(variable: Variable, initializer: Initializer) -> None:
    """Has the startup program fill it. The first of several with one name decides how."""
    startup = default_startup_program().global_block()
    if not startup.has_var(variable.name):
        twin = startup._adopt(variable)
        twin.persistable = True
        initializer(twin, startup)


def state(name: str, shape: Sequence[int], dtype: DType, value: float) -> Variable:
    """A persistable variable of the main program that starts as a constant."""
    block = default_main_program().global_block()
    variable = block.create_var(
        name, shape=shape, dtype=dtype, persistable=True, stop_gradient=True
    )
    initialise(variable, Constant(value))
    return variable


def pair(value: int | Sequence[int], what: str) -> list[int]:
    values = list(value) if isinstance(value, list | tuple) else [value, value]
    if len(values) != 2 or not all(hasattr(v, "__index__") for v in values):
        raise InputError(f"{what} must be a whole number or a pair of them, and is {value!r}")
    return values  # type: ignore[return-value]


class Layer:
    """Appends ops to the main program, and names variables as Paddle does: `kind` decides how.

    Attributes that are None, and slots that are None, are left out.
    """

    def __init__(self, kind: str, name: str | None = None) -> None:
        self.kind = kind
        self.name = unique_name.generate(kind) if name is None else name
        self.block = default_main_program().global_block()

    def temporary(self, dtype: DType = "float32", stop_gradient: bool = False) -> Variable:
        name = unique_name.generate(f"{self.name}.tmp")
        return self.block.create_var(name, dtype=dtype, stop_gradient=stop_gradient)

    def ops(
        self, op: str, inputs: Slots, outputs: Sequence[str], /, **attrs: object
    ) -> list[Variable]:
        """Appends an op with a new variable in each output slot, numbered in this order."""
        results = {slot: self.temporary() for slot in outputs}
        self.block.append_op(op, inputs, results, attrs)
        return list(results.values())

    def op(
        self, op: str, inputs: Slots, out: Variable | None = None, /, **attrs: object
    ) -> Variable:
        """Appends an op whose one output is "Out"."""
        out = self.temporary() if out is None else out
        self.block.append_op(op, inputs, {"Out": out}, attrs)
        return out

    def parameter(
        self,
        given: Attr,
        shape: Sequence[int],
        default: Initializer | None = None,
        is_bias: bool = False,
        dtype: DType = "float32",
    ) -> Parameter:
        attr = to_param_attr(given)
        if attr is None:
            raise unsupported(f"{self.kind} with {'bias' if is_bias else 'param'}_attr=False")
        only(self.kind, dtype=(NUMPY_TYPES[var_type(dtype)].name, "float32"))
        name = attr.name or unique_name.generate(f"{self.name}.{'b' if is_bias else 'w'}")
        parameter = Parameter(self.block, name, shape, dtype, attr)
        if any(size < 1 for size in parameter.shape):
            raise InputError(f"{self.name}: every size must be known and positive in {parameter}")
        for block in (self.block, default_startup_program().global_block()):
            if name in block.vars and block.vars[name].shape != parameter.shape:
                raise InputError(f"{self.name} needs {parameter}, but {block.vars[name]} exists")
        self.block.vars[name] = parameter
        initialise(parameter, attr.initializer or default or (Constant() if is_bias else Xavier()))
        return parameter

    def add_bias(self, x: Variable, attr: Attr, axis: int) -> Variable:
        if attr is False:
            return x
        bias = self.parameter(attr, x.shape[axis : axis + 1], is_bias=True)
        return self.op("elementwise_add", {"X": x, "Y": bias}, axis=axis)

    def activate(self, x: Variable, act: str | None) -> Variable:
        if act is not None and not isinstance(act, str):
            raise InputError(f"{self.name}: act must be a name such as 'relu', and is {act!r}")
        return x if act is None else self.op(act, {"X": x})
