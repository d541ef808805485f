"""Known reasons to doubt a span's counts. `doctor` explains the codes that it finds."""

REFUSED_COUNT = "refused-count"
UNEXPLAINED_TOTAL = "unexplained-total"
ONE_SIDED = "one-sided-usage"
ADK_REASONING = "adk-litellm-reasoning"
LANGFUSE_ESTIMATE = "langfuse-estimate"
NO_DETAILS = "openai-agents-chat"

# Code → what is wrong, and the fix.
CAVEATS: dict[str, tuple[str, str]] = {
    REFUSED_COUNT: (
        "A token count is negative, above 1,000,000,000 or not a whole number, so it is treated as unknown.",
        "Correct the code that sets the span's usage attributes.",
    ),
    UNEXPLAINED_TOTAL: (
        "The span's total is above input plus output, and no cache or reasoning count explains it. "
        "The difference is not in the bill.",
        "Upgrade the instrumentation, or record with tollgraph.instrument().",
    ),
    ONE_SIDED: (
        "A chat call reports only one of input and output. The other is counted as 0.",
        "Record both counts, and read streams to their end: the output count comes last.",
    ),
    ADK_REASONING: (
        "Through LiteLLM, Google ADK 2.17 adds reasoning to an output count that already includes it, "
        "so output may be too high by the reasoning count.",
        "Record with tollgraph.instrument(), or add an instrumentation of the model's client.",
    ),
    LANGFUSE_ESTIMATE: (
        "The span itself reported no usage, so these counts may be Langfuse's own estimate.",
        'Ask the provider for usage; for OpenAI chat streams, set stream_options={"include_usage": True}.',
    ),
    NO_DETAILS: (
        "OpenInference gives no cache or reasoning counts for OpenAI Agents on the chat API, "
        "so cached input is priced in full.",
        "Add OpenInference's OpenAI instrumentation, or record with tollgraph.instrument().",
    ),
}
