"""The agent's errors as exceptions."""

from .values import Json


class Error(Exception):
    """A request failed. `operation` is the part at fault, such as "writes[1]", or empty."""

    code = ""

    def __init__(self, message: str, operation: str = "") -> None:
        super().__init__(f"{operation}: {message}" if operation else message)
        self.operation = operation


class InvalidArgument(Error):
    code = "INVALID_ARGUMENT"


class ConditionFailed(Error):
    code = "CONDITION_FAILED"


class LeaseLost(Error):
    code = "LEASE_LOST"


class TooLarge(Error):
    code = "TOO_LARGE"


class StoreFull(Error):
    code = "STORE_FULL"


class PermissionDenied(Error):
    code = "PERMISSION_DENIED"


class NotFound(Error):
    code = "NOT_FOUND"


class Unavailable(Error):
    """Nothing of the request took effect."""

    code = "UNAVAILABLE"


class OutcomeUnknown(Error):
    """The request may have taken effect. A commit with an idempotency key can be repeated."""

    code = "OUTCOME_UNKNOWN"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def decode_error(error: Json) -> Error:
    return _BY_CODE.get(error["code"], Error)(error["message"], error.get("operation", ""))
