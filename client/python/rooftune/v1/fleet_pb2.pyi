from rooftune.v1 import plan_pb2 as _plan_pb2
from rooftune.v1 import record_pb2 as _record_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClaimRequest(_message.Message):
    __slots__ = ["device", "exact_problem", "holder", "key", "release"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    EXACT_PROBLEM_FIELD_NUMBER: _ClassVar[int]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    device: _plan_pb2.DeviceIdentity
    exact_problem: str
    holder: str
    key: str
    release: bool
    def __init__(self, device: _Optional[_Union[_plan_pb2.DeviceIdentity, _Mapping]] = ..., key: _Optional[str] = ..., exact_problem: _Optional[str] = ..., holder: _Optional[str] = ..., release: bool = ...) -> None: ...

class ClaimResponse(_message.Message):
    __slots__ = ["entries", "granted", "lease_seconds"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    GRANTED_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_record_pb2.Entry]
    granted: bool
    lease_seconds: float
    def __init__(self, granted: bool = ..., lease_seconds: _Optional[float] = ..., entries: _Optional[_Iterable[_Union[_record_pb2.Entry, _Mapping]]] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ["device"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    device: str
    def __init__(self, device: _Optional[str] = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ["entries"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_record_pb2.Entry]
    def __init__(self, entries: _Optional[_Iterable[_Union[_record_pb2.Entry, _Mapping]]] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ["entries", "last"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_record_pb2.Entry]
    last: bool
    def __init__(self, entries: _Optional[_Iterable[_Union[_record_pb2.Entry, _Mapping]]] = ..., last: bool = ...) -> None: ...

class ImportResponse(_message.Message):
    __slots__ = ["entries"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: int
    def __init__(self, entries: _Optional[int] = ...) -> None: ...

class PublishRequest(_message.Message):
    __slots__ = ["entries"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_record_pb2.Entry]
    def __init__(self, entries: _Optional[_Iterable[_Union[_record_pb2.Entry, _Mapping]]] = ...) -> None: ...

class PublishResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class PullRequest(_message.Message):
    __slots__ = ["after", "models"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    after: int
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, models: _Optional[_Iterable[str]] = ..., after: _Optional[int] = ...) -> None: ...

class PullResponse(_message.Message):
    __slots__ = ["entries", "hub", "more", "position"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    HUB_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_record_pb2.Entry]
    hub: str
    more: bool
    position: int
    def __init__(self, entries: _Optional[_Iterable[_Union[_record_pb2.Entry, _Mapping]]] = ..., hub: _Optional[str] = ..., position: _Optional[int] = ..., more: bool = ...) -> None: ...

class SyncState(_message.Message):
    __slots__ = ["hub", "models", "published", "pulled"]
    HUB_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    PULLED_FIELD_NUMBER: _ClassVar[int]
    hub: str
    models: _containers.RepeatedScalarFieldContainer[str]
    published: int
    pulled: int
    def __init__(self, hub: _Optional[str] = ..., models: _Optional[_Iterable[str]] = ..., pulled: _Optional[int] = ..., published: _Optional[int] = ...) -> None: ...
