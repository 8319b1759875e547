"""Vector lanes for numba: `width` doubles side by side, which are rows of one model or, in a recursion, models.

Kernels are written as if for one lane. `view(array, width)` reads a C-ordered array as a flat list of such vectors,
and LLVM lowers their arithmetic to the processor's vector instructions. At width 1 a vector is a plain double.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8 if "+avx512f" in get_host_cpu_features() else 4
MANY = 4 * WIDTH  # rows at a time, where each stands alone: enough to hide an instruction's latency

_DOUBLE, _INTEGER, _INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)


def _wide(element: ir.Type, width: int) -> ir.Type:
    return element if width == 1 else ir.VectorType(element, width)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


class LaneList(types.Type):
    def __init__(self, width: int, step: int) -> None:
        self.width, self.step = width, step
        super().__init__(f"LaneList{width}by{step}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _wide(_DOUBLE, kind.width))


@register_model(LaneList)
class _LaneListModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LaneList) -> None:
        super().__init__(manager, kind, _wide(_DOUBLE, kind.step).as_pointer())


class Emitter:
    """Writes LLVM instructions on vectors of one width; Python numbers stand for constant vectors."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self.builder, self.width = builder, width
        self.doubles, self.integers = _wide(_DOUBLE, width), _wide(_INTEGER, width)

    def wide(self, value: Any) -> ir.Value:
        if isinstance(value, int | float):
            kind = self.integers if isinstance(value, int) else self.doubles
            return ir.Constant(kind, value if self.width == 1 else [value] * self.width)
        if isinstance(value.type, ir.VectorType) or self.width == 1:
            return value
        first = self.builder.insert_element(ir.Constant(_wide(value.type, self.width), ir.Undefined), value, _INDEX(0))
        return self.shuffle(first, first, [0] * self.width)

    def shuffle(self, left: ir.Value, right: ir.Value, lanes: Sequence[int]) -> ir.Value:
        return self.builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes)))

    def __call__(self, instruction: str, left: Any, right: Any) -> ir.Value:
        flags = ["contract", "nsz"] if instruction.startswith("f") else []
        return getattr(self.builder, instruction)(self.wide(left), self.wide(right), flags=flags)

    def product(self, left: Any, right: Any) -> ir.Value:
        return self.builder.fmul(self.wide(left), self.wide(right))

    def add_product(self, total: Any, left: Any, right: Any) -> ir.Value:
        name = "llvm.fmuladd." + ("f64" if self.width == 1 else f"v{self.width}f64")
        kind = ir.FunctionType(self.doubles, [self.doubles] * 3)
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, [self.wide(left), self.wide(right), self.wide(total)])

    def if_greater(self, left: Any, right: Any, then: Any, otherwise: Any) -> ir.Value:
        greater = self.builder.fcmp_ordered(">", self.wide(left), self.wide(right))
        return self.builder.select(greater, self.wide(then), self.wide(otherwise))

    def within(self, low: Any, high: Any, inside: Any, outside: Any) -> ir.Value:
        lanes, compare = self.integers(list(range(self.width))), self.builder.icmp_signed
        chosen = self.builder.and_(compare(">=", lanes, self.wide(low)), compare("<", lanes, self.wide(high)))
        return self.builder.select(chosen, self.wide(inside), self.wide(outside))

    def maximum(self, left: Any, right: Any) -> ir.Value:
        left, right = self.wide(left), self.wide(right)
        return self.if_greater(left, right, left, right)

    def minimum(self, left: Any, right: Any) -> ir.Value:
        left, right = self.wide(left), self.wide(right)
        return self.if_greater(left, right, right, left)

    def polynomial(self, x: ir.Value, coefficients: list[Any]) -> ir.Value:
        value = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            value = self("fadd", coefficient, self("fmul", value, x))
        return value

    def exp(self, x: ir.Value) -> ir.Value:
        rounded = self("fadd", self("fmul", x, 1 / math.log(2)), _ROUNDER)
        rest = self("fsub", x, self("fmul", self("fsub", rounded, _ROUNDER), math.log(2)))
        exponent = self("shl", self.builder.bitcast(rounded, self.integers), 52)
        bits = self("add", self.builder.bitcast(self.polynomial(rest, _EXP), self.integers), exponent)
        return self.if_greater(x, NEGLIGIBLE, self.builder.bitcast(bits, self.doubles), 0.0)

    def log(self, x: ir.Value) -> ir.Value:
        # x = 2**k * m with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
        bits = self("add", self.builder.bitcast(x, self.integers), _bits(1.0) - _bits(0.5**0.5))
        k = self.builder.bitcast(self("or_", self("lshr", bits, 52), _bits(2.0**52)), self.doubles)
        m = self.builder.bitcast(self("add", self("and_", bits, 2**52 - 1), _bits(0.5**0.5)), self.doubles)
        ratio = self("fdiv", self("fsub", m, 1.0), self("fadd", m, 1.0))
        near_one = self("fmul", ratio, self.polynomial(self("fmul", ratio, ratio), _ATANH))
        return self("fadd", self("fmul", self("fsub", k, 2.0**52 + 1023), math.log(2)), near_one)

    def log_add(self, left: Any, right: Any) -> ir.Value:
        left, right = self.wide(left), self.wide(right)
        larger, smaller = self.maximum(left, right), self.minimum(left, right)
        return self("fadd", larger, self.log(self("fadd", 1.0, self.exp(self("fsub", smaller, larger)))))


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def _near_minimax(function: Callable[..., Any], degree: int, low: float, high: float) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=[low, high])
    return series.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


NEGLIGIBLE = -200.0  # exp gives 0 below this, which also keeps slow subnormal numbers out of the recursions
LOG_ZERO = -1e250  # finite, so that differences of it are not NaN
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_EXP = [1.0, *_near_minimax(np.exp, 9, -0.3466, 0.3466)[1:]]  # relative error 3e-14
_ATANH = _near_minimax(lambda square: 2 * np.arctanh(square**0.5) / square**0.5, 5, 0, 0.02944)


def lanewise(body: Callable[..., ir.Value], name: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Let kernels call `body(emitter, *values)` with the values alone, as `name` if given. Scalars fill every lane.

    One that a kernel closes over must not be a lambda. numba finds cached code by the pickle of the closure, and
    only a function with a name of its own pickles alike in every run.
    """
    name = name or body
    arity = body.__code__.co_argcount - 1

    def result(*kinds: Any) -> Lanes | None:
        if all(isinstance(kind, Lanes | types.Float) for kind in kinds):
            return max((kind for kind in kinds if isinstance(kind, Lanes)), key=lambda kind: kind.width, default=None)
        return None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return body(Emitter(builder, signature.return_type.width), *values)

    typers = [lambda x: result(x), lambda x, y: result(x, y), lambda x, y, z: result(x, y, z)]
    type_callable(name)(lambda context: typers[arity - 1])
    for kinds in itertools.product([Lanes, types.Float], repeat=arity):
        if Lanes in kinds:
            lower_builtin(name, *kinds)(emit)
    return name


for _name in (operator.add, operator.iadd):
    lanewise(lambda emit, x, y: emit("fadd", x, y), _name)
lanewise(lambda emit, x, y: emit("fsub", x, y), operator.sub)
lanewise(lambda emit, x, y: emit("fmul", x, y), operator.mul)
lanewise(lambda emit, x, y: emit("fdiv", x, y), operator.truediv)
# LLVM may fuse the operators' products with sums as it likes. These two round alike in every variant of a kernel.
product = lanewise(Emitter.product)
add_product = lanewise(Emitter.add_product)
maximum = lanewise(Emitter.maximum)
minimum = lanewise(Emitter.minimum)
if_positive = lanewise(lambda emit, x, then, otherwise: emit.if_greater(x, 0.0, then, otherwise))
exp = lanewise(Emitter.exp)  # for x below 700
log = lanewise(Emitter.log)  # for positive x; about -709 at 0
log_add = lanewise(Emitter.log_add)
reverse = lanewise(lambda emit, x: emit.shuffle(x, x, range(emit.width)[::-1]))


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    """`value` in every lane."""
    kind = Lanes(width.literal_value)
    return kind(types.float64, width), lambda context, builder, _, args: Emitter(builder, kind.width).wide(args[0])


@intrinsic
def within(_: Any, low: Any, high: Any, inside: Any, outside: Any) -> Any:
    """Lanes `low` up to `high` from `inside`, and the rest from `outside`. Either may be a scalar."""
    kind = inside if isinstance(inside, Lanes) else outside

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return Emitter(builder, kind.width).within(*args)

    return kind(types.int64, types.int64, inside, outside), emit


@intrinsic
def store(_: Any, array: Any, cell: Any, low: Any, high: Any, value: Any) -> Any:
    """Write lanes `low` up to `high` into the vector that begins at a C-ordered array's `cell`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        data = context.make_array(array)(context, builder, args[0]).data
        place, (low, high, vector) = _place(builder, value, data, args[1]), args[2:]
        emitter = Emitter(builder, value.width)
        builder.store(emitter.within(low, high, vector, builder.load(place, align=8)), place, align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, types.int64, value), emit


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    """The sum of a vector's lanes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        emitter, (rest,) = Emitter(builder, value.width), args
        while half := rest.type.count // 2:
            rest = builder.fadd(*(emitter.shuffle(rest, rest, range(head, head + half)) for head in (0, half)))
        return builder.extract_element(rest, _INDEX(0))

    return types.float64(value), emit


@intrinsic(prefer_literal=True)
def transpose(_: Any, matrix: Any, rows: Any, columns: Any) -> Any:
    """In place, a list of vectors whose lanes, end to end, are a matrix's rows. All the sizes are powers of two."""
    width, half = matrix.width, rows.literal_value * columns.literal_value // matrix.width // 2

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        emitter, places = Emitter(builder, width), [builder.gep(args[0], [_INDEX(k)]) for k in range(2 * half)]
        vectors, riffle = [builder.load(place) for place in places], np.arange(2 * width).reshape(2, -1).T.ravel()
        # Riffling the two halves together moves the top bit of each cell's number to the bottom.
        for _ in range(rows.literal_value.bit_length() - 1):
            pairs = zip(vectors[:half], vectors[half:])
            vectors = [emitter.shuffle(*pair, lanes) for pair in pairs for lanes in riffle.reshape(2, -1).tolist()]
        for vector, place in zip(vectors, places):
            builder.store(vector, place)
        return context.get_dummy_value()

    return types.none(matrix, rows, columns), emit


def _as_list(kind: LaneList, array: Any, width: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        data = args[0] if isinstance(array, LaneList) else context.make_array(array)(context, builder, args[0]).data
        return builder.bitcast(data, context.get_value_type(kind))

    readable = isinstance(array, LaneList) or (array.layout == "C" and array.dtype == types.float64)
    return (kind(array, width), emit) if readable else None


@intrinsic(prefer_literal=True)
def view(_: Any, array: Any, width: Any) -> Any:
    """A C-ordered array (or another such list) as a flat list of vectors, without bounds checks."""
    return _as_list(LaneList(width.literal_value, width.literal_value), array, width)


@intrinsic(prefer_literal=True)
def windows(_: Any, array: Any, width: Any) -> Any:
    """As `view`, but the vectors overlap: item k begins at the array's cell k."""
    return _as_list(LaneList(width.literal_value, 1), array, width)


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: Any, width: Any) -> Any:
    """An uninitialised list of vectors on the stack, which LLVM keeps in registers where it can."""
    kind = LaneList(width.literal_value, width.literal_value)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        block = cgutils.alloca_once(builder, ir.ArrayType(_wide(_DOUBLE, kind.width), size.literal_value))
        return builder.bitcast(block, context.get_value_type(kind))

    return kind(size, width), emit


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda items, index: Lanes(items.width) if isinstance(items, LaneList) else None


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    return lambda items, index, value: types.none if isinstance(items, LaneList) else None


def _place(builder: ir.IRBuilder, kind: Lanes | LaneList, items: ir.Value, index: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(items, [index], inbounds=True), _wide(_DOUBLE, kind.width).as_pointer())


@lower_builtin(operator.getitem, LaneList, types.Integer)
def _load(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    return builder.load(_place(builder, signature.args[0], *args), align=8)


@lower_builtin(operator.setitem, LaneList, types.Integer, types.Any)
def _store(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
    kind, (items, index, value) = signature.args[0], args
    builder.store(Emitter(builder, kind.width).wide(value), _place(builder, kind, items, index), align=8)
    return context.get_dummy_value()
