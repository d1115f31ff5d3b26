"""Errors that a user can act on. Anything else that is raised is a bug."""


class UserError(ValueError):
    """A mistake in input or settings. The message is one line that names the cause and the place."""


class CapacityError(UserError):
    """The model cannot hold this many labels. Raised before anything is learned from the batch."""


class ModelFileError(UserError):
    """A model file or checkpoint is damaged, foreign or from a newer version."""


class EncoderError(UserError):
    """An encoder cannot be found or run, or is not the one that a model learned with."""

    @classmethod
    def lacking(cls, package: str | None) -> "EncoderError":
        return cls(f"an encoder needs the package {package}: pip install 'streamml[encoders]'")
