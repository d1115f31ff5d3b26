from tests.service.formats.conftest import registry  # noqa: F401
