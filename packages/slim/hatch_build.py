"""Adds the checkout's source to the build. A symbolic link would not survive a checkout on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_source_distribution = (here / "PKG-INFO").exists()  # which holds its own copy
        if not is_source_distribution:
            build_data["force_include"][str(here.parents[1] / "tollgraph")] = "tollgraph"
