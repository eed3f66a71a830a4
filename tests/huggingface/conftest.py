from tests.cli.conftest import chaincore  # noqa: F401 (a fixture)
