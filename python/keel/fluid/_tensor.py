"""Values: tensors that may be ragged, and the scopes that hold them by name."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keel._errors import InputError
from keel.fluid import _native
from keel.fluid._native import Value
from keel.fluid._places import CPUPlace, Place
from keel.fluid._refusals import unsupported
from keel.fluid._types import VarType, var_type


class LoDTensor:
    """An array, and the offsets of its samples' rows if they differ in number."""

    def __init__(self, value: Value | None = None) -> None:
        self._value = Value(np.empty(0, np.float32)) if value is None else value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = self._value.array
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __str__(self) -> str:
        return f"LoDTensor(lod={self.lod()}, data={self._value.array})"

    def set(self, array: ArrayLike, place: Place | None = None, zero_copy: bool = False) -> None:
        self._value = Value(np.array(array), self._value.offsets)

    def shape(self) -> list[int]:
        return list(self._value.array.shape)

    def _dtype(self) -> VarType:
        return var_type(self._value.array.dtype)

    def _place(self) -> Place:
        return CPUPlace()

    def lod(self) -> list[list[int]]:
        offsets = self._value.offsets
        return [list(offsets)] if offsets else []

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        if len(lod) > 1:
            raise unsupported(f"a LoD of {len(lod)} levels, only of one")
        self._value = Value(self._value.array, [int(i) for level in lod for i in level])

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return [[end - start for start, end in itertools.pairwise(level)] for level in self.lod()]

    def set_recursive_sequence_lengths(self, lengths: Sequence[Sequence[int]]) -> None:
        self.set_lod([[0, *itertools.accumulate(level)] for level in lengths])

    def has_valid_recursive_sequence_lengths(self) -> bool:
        array, offsets = self._value
        ends_fit = not offsets or (offsets[0] == 0 and offsets[-1] == len(array))
        return ends_fit and list(offsets) == sorted(offsets)


def create_lod_tensor(
    data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: Place | None = None
) -> LoDTensor:
    """From an array or a tensor of all the rows, or from a list of sequences."""
    if isinstance(data, list):
        if [[len(sequence) for sequence in data]] != [list(level) for level in recursive_seq_lens]:
            raise InputError(f"create_lod_tensor: the lengths are not {recursive_seq_lens}")
        data = np.concatenate(data)[..., np.newaxis]
    tensor = LoDTensor(Value(np.array(data)))
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise InputError(
            f"create_lod_tensor: {recursive_seq_lens} does not add up to {tensor.shape()[0]} rows"
        )
    return tensor


class _ScopeVariable(LoDTensor):
    """A variable of a scope, and its tensor too: both are views by name."""

    def __init__(self, scope: _native.Scope, name: str) -> None:
        self._scope, self._name = scope, name

    @property
    def _value(self) -> Value:
        return self._scope.get(self._name)

    @_value.setter
    def _value(self, value: Value) -> None:
        var_type(value.array.dtype)
        self._scope.set(self._name, value)

    def set(self, array: ArrayLike, place: Place | None = None, zero_copy: bool = False) -> None:
        self._value = Value(np.asarray(array))

    def _is_initialized(self) -> bool:
        return self._scope.has(self._name)

    def get_tensor(self) -> LoDTensor:
        return self


class Scope:
    """The persistable variables, by name."""

    def __init__(self) -> None:
        self._native = _native.Scope()

    def var(self, name: str) -> _ScopeVariable:
        return _ScopeVariable(self._native, name)

    def find_var(self, name: str) -> _ScopeVariable | None:
        return self.var(name) if self._native.has(name) else None

    def new_scope(self) -> "Scope":
        raise unsupported("Scope.new_scope: scopes do not nest")
