"""The protos' enums by their short names: "f32" for DTYPE_F32."""

from typing import Any

from rooftune.errors import InvalidArgumentError
from rooftune.v1 import problem_pb2, record_pb2, tuning_pb2


class Names:
    """Translates one enum."""

    def __init__(self, what: str, enum: Any, prefix: str) -> None:
        self._what = what
        self._names: dict[int, str] = {
            value: name.removeprefix(prefix).lower()
            for name, value in enum.items()
            if not name.endswith("_UNSPECIFIED")
        }
        self._values = {name: value for value, name in self._names.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str | None) -> Any:
        """The enum's value for a name. None gives 0, which stands for the default."""
        if name is None:
            return 0
        if name not in self._values:
            known = ", ".join(self._values)
            raise InvalidArgumentError(f"unknown {self._what} {name!r}: use one of {known}")
        return self._values[name]

    def name(self, value: int) -> str:
        """The name of a value, which a newer daemon may have added."""
        return self._names.get(value, "unknown")


DTYPES = Names("dtype", problem_pb2.DType, "DTYPE_")
FOLDS = Names("reduction", problem_pb2.Fold, "FOLD_")
FUNCTIONS = Names("function", problem_pb2.Function, "FUNCTION_")
LEVELS = Names("level", record_pb2.Level, "LEVEL_")
ORIGINS = Names("origin", record_pb2.Origin, "ORIGIN_")
POLICIES = Names("policy", tuning_pb2.Policy, "POLICY_")
PRECISIONS = Names("precision", problem_pb2.Precision, "PRECISION_")
STRATEGIES = Names("strategy", problem_pb2.MaskWhereStrategy, "MASK_WHERE_STRATEGY_")
