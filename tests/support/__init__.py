import pytest

pytest.register_assert_rewrite(
    "tests.support.changed_requests", "tests.support.client_contract", "tests.support.fixtures"
)
