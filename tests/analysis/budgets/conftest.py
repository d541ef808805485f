from tests.support.governed_traffic import governed  # noqa: F401
