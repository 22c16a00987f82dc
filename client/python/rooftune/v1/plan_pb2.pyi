from rooftune.v1 import problem_pb2 as _problem_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DEVICE_KIND_CPU: DeviceKind
DEVICE_KIND_GPU: DeviceKind
DEVICE_KIND_OTHER: DeviceKind

class Argument(_message.Message):
    __slots__ = ["constant", "error_word", "input", "output", "scratch"]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    ERROR_WORD_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    constant: bytes
    error_word: bool
    input: int
    output: int
    scratch: int
    def __init__(self, input: _Optional[int] = ..., output: _Optional[int] = ..., scratch: _Optional[int] = ..., error_word: bool = ..., constant: _Optional[bytes] = ...) -> None: ...

class Blueprint(_message.Message):
    __slots__ = ["parameters", "routine"]
    class ParametersEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    ROUTINE_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.ScalarMap[str, int]
    routine: str
    def __init__(self, routine: _Optional[str] = ..., parameters: _Optional[_Mapping[str, int]] = ...) -> None: ...

class DeviceIdentity(_message.Message):
    __slots__ = ["compute_units", "driver", "model"]
    COMPUTE_UNITS_FIELD_NUMBER: _ClassVar[int]
    DRIVER_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    compute_units: int
    driver: str
    model: str
    def __init__(self, model: _Optional[str] = ..., compute_units: _Optional[int] = ..., driver: _Optional[str] = ...) -> None: ...

class DeviceInfo(_message.Message):
    __slots__ = ["compute_capability", "has_f64", "identity", "kind", "local_memory_bytes", "max_buffer_bytes", "max_group_size", "memory_bytes", "rates", "simd_bytes", "vendor"]
    COMPUTE_CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    HAS_F64_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LOCAL_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_BUFFER_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    RATES_FIELD_NUMBER: _ClassVar[int]
    SIMD_BYTES_FIELD_NUMBER: _ClassVar[int]
    VENDOR_FIELD_NUMBER: _ClassVar[int]
    compute_capability: int
    has_f64: bool
    identity: DeviceIdentity
    kind: DeviceKind
    local_memory_bytes: int
    max_buffer_bytes: int
    max_group_size: int
    memory_bytes: int
    rates: DeviceRates
    simd_bytes: int
    vendor: str
    def __init__(self, identity: _Optional[_Union[DeviceIdentity, _Mapping]] = ..., kind: _Optional[_Union[DeviceKind, str]] = ..., vendor: _Optional[str] = ..., memory_bytes: _Optional[int] = ..., max_buffer_bytes: _Optional[int] = ..., local_memory_bytes: _Optional[int] = ..., max_group_size: _Optional[int] = ..., simd_bytes: _Optional[int] = ..., has_f64: bool = ..., compute_capability: _Optional[int] = ..., rates: _Optional[_Union[DeviceRates, _Mapping]] = ...) -> None: ...

class DeviceRates(_message.Message):
    __slots__ = ["launch_seconds", "peaks", "read_bytes_per_second"]
    class PeaksEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    LAUNCH_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PEAKS_FIELD_NUMBER: _ClassVar[int]
    READ_BYTES_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    launch_seconds: float
    peaks: _containers.ScalarMap[str, float]
    read_bytes_per_second: float
    def __init__(self, peaks: _Optional[_Mapping[str, float]] = ..., read_bytes_per_second: _Optional[float] = ..., launch_seconds: _Optional[float] = ...) -> None: ...

class Launch(_message.Message):
    __slots__ = ["arguments", "group_size", "groups", "kernel", "program", "tensor_maps"]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    TENSOR_MAPS_FIELD_NUMBER: _ClassVar[int]
    arguments: _containers.RepeatedCompositeFieldContainer[Argument]
    group_size: int
    groups: int
    kernel: str
    program: int
    tensor_maps: _containers.RepeatedCompositeFieldContainer[TensorMap]
    def __init__(self, program: _Optional[int] = ..., kernel: _Optional[str] = ..., groups: _Optional[int] = ..., group_size: _Optional[int] = ..., arguments: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ..., tensor_maps: _Optional[_Iterable[_Union[TensorMap, _Mapping]]] = ...) -> None: ...

class LaunchPlan(_message.Message):
    __slots__ = ["blueprint", "device", "launches", "problem", "programs", "scratch_bytes", "variant", "version", "wide_addressing"]
    BLUEPRINT_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    LAUNCHES_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_BYTES_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WIDE_ADDRESSING_FIELD_NUMBER: _ClassVar[int]
    blueprint: Blueprint
    device: DeviceIdentity
    launches: _containers.RepeatedCompositeFieldContainer[Launch]
    problem: _problem_pb2.Problem
    programs: _containers.RepeatedCompositeFieldContainer[Program]
    scratch_bytes: _containers.RepeatedScalarFieldContainer[int]
    variant: str
    version: int
    wide_addressing: bool
    def __init__(self, version: _Optional[int] = ..., problem: _Optional[_Union[_problem_pb2.Problem, _Mapping]] = ..., device: _Optional[_Union[DeviceIdentity, _Mapping]] = ..., blueprint: _Optional[_Union[Blueprint, _Mapping]] = ..., variant: _Optional[str] = ..., wide_addressing: bool = ..., programs: _Optional[_Iterable[_Union[Program, _Mapping]]] = ..., scratch_bytes: _Optional[_Iterable[int]] = ..., launches: _Optional[_Iterable[_Union[Launch, _Mapping]]] = ...) -> None: ...

class Program(_message.Message):
    __slots__ = ["hash", "options", "ptx_target", "source"]
    HASH_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    PTX_TARGET_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    hash: str
    options: str
    ptx_target: str
    source: str
    def __init__(self, source: _Optional[str] = ..., options: _Optional[str] = ..., ptx_target: _Optional[str] = ..., hash: _Optional[str] = ...) -> None: ...

class TensorMap(_message.Message):
    __slots__ = ["argument", "box_columns", "box_rows", "columns", "element_bytes", "matrices", "matrix_stride", "offset", "rounds_to_tf32", "row_stride", "rows", "slot"]
    ARGUMENT_FIELD_NUMBER: _ClassVar[int]
    BOX_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BOX_ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    MATRIX_STRIDE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ROUNDS_TO_TF32_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROW_STRIDE_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    argument: int
    box_columns: int
    box_rows: int
    columns: int
    element_bytes: int
    matrices: int
    matrix_stride: int
    offset: int
    rounds_to_tf32: bool
    row_stride: int
    rows: int
    slot: int
    def __init__(self, slot: _Optional[int] = ..., argument: _Optional[int] = ..., element_bytes: _Optional[int] = ..., rounds_to_tf32: bool = ..., offset: _Optional[int] = ..., columns: _Optional[int] = ..., rows: _Optional[int] = ..., matrices: _Optional[int] = ..., row_stride: _Optional[int] = ..., matrix_stride: _Optional[int] = ..., box_columns: _Optional[int] = ..., box_rows: _Optional[int] = ...) -> None: ...

class DeviceKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
