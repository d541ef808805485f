"""The `tollgraph_budget` fixture. pytest imports this in every run, so the work is in another module."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import pytest


@pytest.fixture
def tollgraph_budget(request: pytest.FixtureRequest) -> Callable[..., AbstractContextManager[Any]]:
    """`with tollgraph_budget("refund"):` traces its block as one request, and fails the test if over budget.

    Limits come from keywords such as `cost_usd=0.05`, else from tollgraph.toml.
    """
    from tollgraph.model.errors import is_slim, needs_full_package

    if is_slim():
        pytest.fail(str(needs_full_package("tollgraph_budget")), pytrace=False)

    from tollgraph.testing import BudgetTest

    return BudgetTest(request.config.rootpath, lambda message: pytest.fail(message, pytrace=False))
