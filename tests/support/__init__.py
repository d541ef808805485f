import pytest

pytest.register_assert_rewrite("tests.support.client_contract", "tests.support.fixtures")
