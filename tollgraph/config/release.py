"""Which release of the app is running, for an app that does not set `service.version`."""

from tollgraph.config.environment import setting

# The app's own word first, then its platform's, then its CI's.
RELEASE_VARIABLES = (
    "TOLLGRAPH_RELEASE", "SENTRY_RELEASE", "LANGFUSE_RELEASE", "DD_VERSION",
    "K_REVISION", "GAE_VERSION", "CONTAINER_APP_REVISION", "HEROKU_BUILD_COMMIT", "HEROKU_SLUG_COMMIT",
    "RENDER_GIT_COMMIT", "RAILWAY_GIT_COMMIT_SHA", "VERCEL_GIT_COMMIT_SHA",
    "GITHUB_SHA", "CI_COMMIT_SHA", "CIRCLE_SHA1", "BUILDKITE_COMMIT", "BITBUCKET_COMMIT",
    "BUILD_SOURCEVERSION", "CODEBUILD_RESOLVED_SOURCE_VERSION", "GIT_COMMIT",
)  # fmt: skip


def release() -> str | None:
    return setting(*RELEASE_VARIABLES)
