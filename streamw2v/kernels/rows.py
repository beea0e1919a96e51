"""The two matrix products of a window, emitted as unrolled blocks that stay in registers.

A row holds a vector, padding, and at its end a few statistics that share the vector's cache lines.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.config import CPU_FEATURES, CPU_NAME
from numba.extending import NativeValue, models, register_model, unbox

from streamw2v.kernels.jit import intrinsic
from streamw2v.kernels.lanes import FLOAT, LANES, emit_call, emit_shuffle, emit_splat, lanes
from streamw2v.kernels.memory import emit_prefetch

# The statistics, by their place from a row's end. The last two are sums, and the others are set.
STATISTICS = 4
ENERGY = -1  # the row's summed squared errors, which set its step size
WINDOWS, USUAL, SURPRISE = -2, -3, -4  # output rows: fresh windows as the centre; see `drift`
LOOKS, LOOKED, CHANGED = -2, -3, -4  # input rows: see `drift`

MAX_TARGETS = LANES // 2  # the scores of two context rows fill one value of lanes

_FEATURES = CPU_FEATURES or ("" if CPU_NAME else get_host_cpu_features())
_WIDTH, _REGISTERS = (16, 32) if "+avx512f" in _FEATURES else (8, 16)
_COLUMNS = ir.VectorType(FLOAT, _WIDTH)
_ZERO = ir.Constant(_COLUMNS, None)
_INDEX = ir.IntType(64)


class _LayoutType(types.Type):  # type: ignore[misc]
    def __init__(self, size: int, stride: int, targets: int) -> None:
        self.size, self.stride, self.targets = size, stride, targets
        super().__init__(f"Layout_{size}_{targets}")


register_model(_LayoutType)(models.OpaqueModel)
unbox(_LayoutType)(lambda kind, value, c: NativeValue(c.context.get_dummy_value()))


class Layout:
    """The sizes that are compiled in. Its numba type carries them, so each layout has its own cached code."""

    def __init__(self, size: int, negative: int) -> None:
        self.stride = -(-(size + STATISTICS) // 16) * 16  # whole cache lines
        # A window's output rows go in the fewest equal blocks that fit the registers.
        blocks = -(-(negative + 1) // min(MAX_TARGETS, (_REGISTERS - 4) // 2))
        self.targets = -(-(negative + 1) // blocks)
        self._numba_type_ = _LayoutType(size, self.stride, self.targets)


class _Emitter:
    """Addresses and column-wise arithmetic for the arguments of one intrinsic, whose first is a layout."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.layout = signature.args[0]
        self.columns = range(0, self.layout.size, _WIDTH)
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args[1:], arguments[1:], strict=True)
        ]

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(
            self.builder.gep(array, [_INDEX(index) if isinstance(index, int) else index])
        )

    def row(self, matrix: Any, slot: Any) -> Any:
        offset = self.builder.mul(self.builder.zext(slot, _INDEX), _INDEX(self.layout.stride))
        return self.builder.gep(matrix, [offset])

    def target_rows(self, matrix: Any, targets: Any) -> list[Any]:
        return [self.row(matrix, self.item(targets, k)) for k in range(self.layout.targets)]

    def splat(self, array: Any, index: Any) -> Any:
        return emit_splat(self.builder, self.item(array, index), _WIDTH)

    def _address(self, row: Any, column: int) -> Any:
        return self.builder.bitcast(self.builder.gep(row, [_INDEX(column)]), _COLUMNS.as_pointer())

    def load(self, row: Any, column: int) -> Any:
        """Some columns of a row, with zeros in place of whatever follows the vector."""
        value = self.builder.load(self._address(row, column), align=4)
        order = [i if column + i < self.layout.size else _WIDTH + i for i in range(_WIDTH)]
        return emit_shuffle(self.builder, value, _ZERO, order)

    def add(self, row: Any, column: int, step: Any, change: Any) -> None:
        address = self._address(row, column)
        self.builder.store(self.fma(step, change, self.builder.load(address, align=4)), address, align=4)

    def fma(self, left: Any, right: Any, total: Any) -> Any:
        return emit_call(self.builder, "fmuladd", left, right, total)

    def sums(self, values: list[Any]) -> Any:
        """Sum each of sixteen vectors into one lane, by rounds that each halve the partial sums."""
        builder, distance = self.builder, 1
        while distance < _WIDTH:
            kept = [i + _WIDTH * bool(i & distance) for i in range(_WIDTH)]
            crossed = [(i ^ distance) + _WIDTH * bool(i & distance) for i in range(_WIDTH)]
            values = [
                a
                if a is b is _ZERO
                else builder.fadd(*(emit_shuffle(builder, a, b, o) for o in (kept, crossed)))
                for a, b in zip(values[::2], values[1::2], strict=True)
            ]
            distance *= 2
        return emit_shuffle(builder, values[0], values[-1], range(LANES))


@intrinsic
def block_targets(_: Any, layout: Any) -> Any:
    return types.int64(layout), lambda *_: _INDEX(layout.targets)


@intrinsic
def vector_size(_: Any, layout: Any) -> Any:
    return types.int64(layout), lambda *_: _INDEX(layout.size)


@intrinsic
def row_stride(_: Any, layout: Any) -> Any:
    return types.int64(layout), lambda *_: _INDEX(layout.stride)


@intrinsic
def prefetch_row(_: Any, layout: Any, matrix: Any, slot: Any) -> Any:
    def emit(*call: Any) -> None:
        e = _Emitter(*call)
        row = e.row(*e.arguments)
        for column in range(0, layout.stride, 16):
            emit_prefetch(e.builder, e.builder.gep(row, [_INDEX(column)]), to_write=True)

    return types.void(layout, matrix, slot), emit


@intrinsic
def score_block(_: Any, layout: Any, inputs: Any, first: Any, second: Any, outputs: Any, targets: Any) -> Any:
    """Lane k is `inputs[first] @ outputs[targets[k]]`, and lane 8 + k the same for `second`."""

    def emit(*call: Any) -> Any:
        e = _Emitter(*call)
        inputs, first, second, outputs, targets = e.arguments
        context_rows, target_rows = (
            (e.row(inputs, first), e.row(inputs, second)),
            e.target_rows(outputs, targets),
        )
        totals = [_ZERO] * LANES
        for column in e.columns:
            contexts = [e.load(row, column) for row in context_rows]
            for k, row in enumerate(target_rows):
                target = e.load(row, column)
                for at, context in zip((k, MAX_TARGETS + k), contexts, strict=True):
                    totals[at] = e.fma(context, target, totals[at])
        return e.sums(totals)

    return lanes(layout, inputs, first, second, outputs, targets), emit


@intrinsic
def apply_block(
    _: Any,
    layout: Any,
    errors: Any,
    count: Any,
    steps: Any,
    inputs: Any,
    contexts: Any,
    outputs: Any,
    targets: Any,
) -> Any:
    """With `errors` as a matrix E of `count` rows (at least one) by eight, do both of these at once:

    outputs[targets] += steps[:8] * (E.T @ inputs[contexts])
    inputs[contexts] += steps[8:] * (E @ outputs[targets])
    """
    tile = max(1, (_REGISTERS - 4) // (2 * layout.targets + 2))

    def emit(*call: Any) -> None:
        e = _Emitter(*call)
        builder = e.builder
        errors, count, steps, inputs, contexts, outputs, targets = e.arguments
        context_steps = builder.gep(steps, [_INDEX(MAX_TARGETS)])
        builder.assume(builder.icmp_signed(">", count, _INDEX(0)))
        rows = e.target_rows(outputs, targets)
        for start in range(0, len(e.columns), tile):
            columns = e.columns[start : start + tile]
            cells = [(k, column) for k in range(len(rows)) for column in columns]
            target = {(k, column): e.load(rows[k], column) for k, column in cells}
            target_change = {cell: cgutils.alloca_once_value(builder, _ZERO) for cell in cells}
            with cgutils.for_range(builder, count) as loop:
                row = e.row(inputs, e.item(contexts, loop.index))
                row_errors = builder.gep(errors, [builder.mul(loop.index, _INDEX(MAX_TARGETS))])
                context = {column: e.load(row, column) for column in columns}
                change = dict.fromkeys(columns, _ZERO)
                for k, column in cells:
                    error, total = e.splat(row_errors, k), target_change[k, column]
                    change[column] = e.fma(error, target[k, column], change[column])
                    builder.store(e.fma(error, context[column], builder.load(total)), total)
                step = e.splat(context_steps, loop.index)
                for column in columns:
                    e.add(row, column, step, change[column])
                last_block = builder.block
            _keep_rolled(last_block.terminator)
            for k, column in cells:
                e.add(rows[k], column, e.splat(steps, k), builder.load(target_change[k, column]))

    return types.void(layout, errors, count, steps, inputs, contexts, outputs, targets), emit


def _keep_rolled(branch: Any) -> None:
    """Stop LLVM from unrolling the loop that `branch` closes: short loops of random length only lose by it."""
    module = branch.module
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", loop)
