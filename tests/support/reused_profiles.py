"""For files whose tests bring in the same spans in several ways, and are not about profiling or its cache."""

import shutil

import pytest

from tollgraph.profiles import cache
from tollgraph.profiles.build.pipeline import rules


@pytest.fixture(scope="module")
def reused_profiles(tmp_path_factory):
    """Span files that match an earlier store's byte for byte, under the same rules, get a copy of its profile."""
    build, built = cache.build, {}

    def build_once(bucket, config, folder):
        contents = [
            ([store.path(file).read_bytes() for store, file in part.files], part.traces, part.only)
            for part in bucket.slices
        ]
        key = repr([contents, bucket.part, bucket.parts, bucket.stems, rules(config)])
        if key in built:
            shutil.copytree(built[key], folder, dirs_exist_ok=True)
        else:
            build(bucket, config, folder)
            built[key] = shutil.copytree(folder, tmp_path_factory.mktemp("profile"), dirs_exist_ok=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "build", build_once)
        yield
