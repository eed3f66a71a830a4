"""What chaincore raises and warns about."""


class FormatError(ValueError):
    """Raised for a file that is damaged, or in a form that chaincore does not read.

    It is a `ValueError`.
    """


class TruncatedError(FormatError):
    """The bytes ended inside an object; a reader of streams may fetch more and try again."""


class ChainWarning(UserWarning):
    """Warns that a call went through, but some sequences failed or the inputs look mismatched.

    It is a `UserWarning`.
    """


class DeviceError(RuntimeError):
    """Raised when a GPU is missing, a CUDA call fails, or a GPU disagrees with the CPU.

    It is a `RuntimeError`.
    """
