from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DTYPE_BF16: DType
DTYPE_BOOL: DType
DTYPE_F16: DType
DTYPE_F32: DType
DTYPE_F64: DType
DTYPE_I16: DType
DTYPE_I32: DType
DTYPE_I64: DType
DTYPE_I8: DType
DTYPE_U16: DType
DTYPE_U32: DType
DTYPE_U64: DType
DTYPE_U8: DType
DTYPE_UNSPECIFIED: DType
FOLD_ALL: Fold
FOLD_ANY: Fold
FOLD_ARGMAX: Fold
FOLD_ARGMIN: Fold
FOLD_MAX: Fold
FOLD_MAX_ABS: Fold
FOLD_MEAN: Fold
FOLD_MIN: Fold
FOLD_PROD: Fold
FOLD_SUM: Fold
FOLD_UNSPECIFIED: Fold
FUNCTION_ADD: Function
FUNCTION_COPY: Function
FUNCTION_DIVIDE: Function
FUNCTION_EQUAL: Function
FUNCTION_EXP: Function
FUNCTION_GREATER: Function
FUNCTION_GREATER_EQUAL: Function
FUNCTION_LESS: Function
FUNCTION_LESS_EQUAL: Function
FUNCTION_MASK_WHERE: Function
FUNCTION_MAXIMUM: Function
FUNCTION_MINIMUM: Function
FUNCTION_MULTIPLY: Function
FUNCTION_NOT_EQUAL: Function
FUNCTION_RSQRT: Function
FUNCTION_SUBTRACT: Function
FUNCTION_TANH: Function
FUNCTION_UNSPECIFIED: Function
MASK_WHERE_STRATEGY_INPLACE_LHS: MaskWhereStrategy
MASK_WHERE_STRATEGY_INPLACE_RHS: MaskWhereStrategy
MASK_WHERE_STRATEGY_READONLY: MaskWhereStrategy
PRECISION_SPLIT: Precision
PRECISION_STRICT: Precision
PRECISION_TF32: Precision

class Axes(_message.Message):
    __slots__ = ["axes"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    axes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, axes: _Optional[_Iterable[int]] = ...) -> None: ...

class Elementwise(_message.Message):
    __slots__ = ["function", "output_dtype", "scalars", "strategy"]
    class ScalarsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Scalar
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Scalar, _Mapping]] = ...) -> None: ...
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
    SCALARS_FIELD_NUMBER: _ClassVar[int]
    STRATEGY_FIELD_NUMBER: _ClassVar[int]
    function: Function
    output_dtype: DType
    scalars: _containers.MessageMap[int, Scalar]
    strategy: MaskWhereStrategy
    def __init__(self, function: _Optional[_Union[Function, str]] = ..., scalars: _Optional[_Mapping[int, Scalar]] = ..., output_dtype: _Optional[_Union[DType, str]] = ..., strategy: _Optional[_Union[MaskWhereStrategy, str]] = ...) -> None: ...

class Layout(_message.Message):
    __slots__ = ["dtype", "offset", "shape", "strides"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    dtype: DType
    offset: int
    shape: _containers.RepeatedScalarFieldContainer[int]
    strides: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., strides: _Optional[_Iterable[int]] = ..., offset: _Optional[int] = ...) -> None: ...

class Matmul(_message.Message):
    __slots__ = ["output_dtype", "precision"]
    OUTPUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    output_dtype: DType
    precision: Precision
    def __init__(self, output_dtype: _Optional[_Union[DType, str]] = ..., precision: _Optional[_Union[Precision, str]] = ...) -> None: ...

class Problem(_message.Message):
    __slots__ = ["elementwise", "inputs", "matmul", "reduce", "top_k"]
    ELEMENTWISE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MATMUL_FIELD_NUMBER: _ClassVar[int]
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    TOP_K_FIELD_NUMBER: _ClassVar[int]
    elementwise: Elementwise
    inputs: _containers.RepeatedCompositeFieldContainer[Layout]
    matmul: Matmul
    reduce: Reduce
    top_k: TopK
    def __init__(self, inputs: _Optional[_Iterable[_Union[Layout, _Mapping]]] = ..., matmul: _Optional[_Union[Matmul, _Mapping]] = ..., reduce: _Optional[_Union[Reduce, _Mapping]] = ..., top_k: _Optional[_Union[TopK, _Mapping]] = ..., elementwise: _Optional[_Union[Elementwise, _Mapping]] = ...) -> None: ...

class Reduce(_message.Message):
    __slots__ = ["accumulation_dtype", "fold", "keep_dims", "output_dtype", "over", "with_indices"]
    ACCUMULATION_DTYPE_FIELD_NUMBER: _ClassVar[int]
    FOLD_FIELD_NUMBER: _ClassVar[int]
    KEEP_DIMS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
    OVER_FIELD_NUMBER: _ClassVar[int]
    WITH_INDICES_FIELD_NUMBER: _ClassVar[int]
    accumulation_dtype: DType
    fold: Fold
    keep_dims: bool
    output_dtype: DType
    over: Axes
    with_indices: bool
    def __init__(self, fold: _Optional[_Union[Fold, str]] = ..., over: _Optional[_Union[Axes, _Mapping]] = ..., keep_dims: bool = ..., accumulation_dtype: _Optional[_Union[DType, str]] = ..., output_dtype: _Optional[_Union[DType, str]] = ..., with_indices: bool = ...) -> None: ...

class Scalar(_message.Message):
    __slots__ = ["integer", "natural", "real", "truth"]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    NATURAL_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    integer: int
    natural: int
    real: float
    truth: bool
    def __init__(self, real: _Optional[float] = ..., integer: _Optional[int] = ..., natural: _Optional[int] = ..., truth: bool = ...) -> None: ...

class TopK(_message.Message):
    __slots__ = ["axis", "k", "smallest"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_FIELD_NUMBER: _ClassVar[int]
    axis: int
    k: int
    smallest: bool
    def __init__(self, axis: _Optional[int] = ..., k: _Optional[int] = ..., smallest: bool = ...) -> None: ...

class DType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Precision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Fold(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Function(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class MaskWhereStrategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
