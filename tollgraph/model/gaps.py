"""Everything that can be missing or doubtful in the data, with its fix. The keys are values in the JSON."""

from typing import NamedTuple


class GapKind(NamedTuple):
    problem: str  # {n} is a count, and {s}, {has}, {is} and {was} agree with it. Empty if only a reason.
    fix: str
    reason: str = ""  # as a clause: why a request is left out, or a term is not judged
    understates: bool = False  # whether it can only make a figure too low


# Doubts about one span's counts. Stores hold these codes.
REFUSED_COUNT = "refused-count"
UNEXPLAINED_TOTAL = "unexplained-total"
ONE_SIDED = "one-sided-usage"
ADK_REASONING = "adk-litellm-reasoning"
LANGFUSE_ESTIMATE = "langfuse-estimate"
NO_DETAILS = "openai-agents-chat"
PLACEHOLDER_OUTPUT = "placeholder-output"  # counted as the gap no_output
MISSING_SUBAGENT = "missing-subagent"

_IN_DOUBT = "{n} span{s} {is} in doubt. "
_MARK_AGENTS = "Mark agents with @tollgraph.agent, or instrument your framework."
_TRACE_CLIENT = "Run `tollgraph doctor` to see whether the model's client is traced."

GAPS = {
    # In the bill.
    "unpriced": GapKind(
        "{n} call{s}{subject} {has} no price.",
        "Add a price or an alias to tollgraph.toml; see `tollgraph prices`.",
        reason="a call has no price",
        understates=True,
    ),
    "uncertain": GapKind(
        "{n} call{s} {has} an uncertain cost: no price is known for {subject}.",
        "Standard rates stand in, and an unknown fee is left out. Add the price to tollgraph.toml; "
        "see `tollgraph prices`.",
    ),
    "stated_lower": GapKind(
        "The bill may be too high: {n} call{s} {has} no cache counts, and the spans state {subject}.",
        "Record with tollgraph.instrument(), or with a tracer that reports cached tokens.",
    ),
    "no_usage": GapKind(
        "{n} call{s} {has} no usage, so the bill leaves that out.",
        "Read streams to their end. For OpenAI chat streams, run the app with TOLLGRAPH_STREAM_USAGE=true, "
        'or pass stream_options={"include_usage": True}. Batches, video and some audio never state their '
        "usage: see the provider's bill for those.",
        reason="a call has no usage",
        understates=True,
    ),
    "no_output": GapKind(
        "{n} call{s} {has} an unknown output count, so output and its cost are too low.",
        "A transcript often has only the count that an answer began with. Claude Code's OpenTelemetry spans "
        "have the real one.",
        reason="a call's output count is unknown",
        understates=True,
    ),
    "from_sums": GapKind(
        "{n} call{s} {is} known only from an agent span's total, and may be several.",
        "Add an instrumentation for the model's client.",
        understates=True,
    ),
    "incomplete": GapKind(
        "{n} request{s} {is} incomplete: in the bill, but left out of ratios.",
        "Check that every service exports, and flushes at exit. --until 5m leaves out those still running.",
        reason="spans are missing, or the run was interrupted",
    ),
    "dropped": GapKind(
        "{n} span{s} {was} dropped by an exporter, so the bill is low.",
        "The app's log says why: a full queue, disk or store, or a collector that was down. "
        "Use --since for a period without losses.",
    ),
    "trials": GapKind(
        "{n} request{s} {is} from try or optimize, and {is} counted with the app's own.",
        "Leave them out with --until, and give later trials a --store of their own.",
    ),
    "one_call": GapKind(
        "{n} request{s} {is} one call each. If they are turns of larger requests, those are split, and stacked "
        "instrumentations may count a call twice.",
        "To join them, open one span, such as tollgraph.request(), around each request.",
    ),
    "unattributed": GapKind("{n} call{s} {is} in no agent.", _MARK_AGENTS),
    "untraced": GapKind(
        "The app imports {subject}, whose agents tollgraph does not see by itself.",
        "To trace it, {way}.",
    ),
    "inferred_names": GapKind(
        "Agent names are inferred for {n} call{s}, from the app's function that made each.",
        "To choose them, use @tollgraph.agent or [aliases].",
    ),
    "folded_names": GapKind(
        "Agents whose names differ only in an id are counted as one: {subject}.",
        "Give them one name, so that fixes and limits can reach them.",
    ),
    "sampled": GapKind(
        "{n} request{s} {was} sampled, and totals are as observed.", "The scaled estimate stands beside them."
    ),
    "clock_skew": GapKind(
        "{n} request{s} {has} services whose clocks disagree, so protocol tax is not known there, and the order of "
        "runs may be wrong.",
        "Keep the machines' clocks in step, for instance with NTP.",
    ),
    "stray_time": GapKind(
        "{n} request{s} {is} dated far from the rest: in the bill, but left out of the dates and the month.",
        "Check the clock that stamped them, or choose a period with --since and --until.",
    ),
    "stalled": GapKind(
        "{n} handoff{s} {is} stalled: sent and never started.", "Check that the recipient is up, and traced."
    ),
    "failed_change": GapKind(
        "{n} call{s} {was} sent without {subject}, which failed.",
        "The app's log says why. Correct [rollouts] in tollgraph.toml, and restart the app.",
    ),
    "subscription": GapKind(
        "{n} call{s} of {subject} {is} priced at API rates.",
        "A subscription is not billed at list prices: there, this is what the same work would cost on the API.",
    ),
    # In one span.
    MISSING_SUBAGENT: GapKind(
        "{n} subagent{s} {has} no transcript here, so the bill leaves that out.",
        "Give the whole folder of the project, with each session's subagents folder.",
        understates=True,
    ),
    REFUSED_COUNT: GapKind(
        _IN_DOUBT + "A token count is negative, above 1,000,000,000 or not a whole number, so it is treated "
        "as unknown.",
        "Correct the code that sets the span's usage attributes.",
    ),
    UNEXPLAINED_TOTAL: GapKind(
        _IN_DOUBT + "The span's total is above input plus output, and no cache or reasoning count explains "
        "it. The difference is not in the bill.",
        "Upgrade the instrumentation, or record with tollgraph.instrument().",
    ),
    ONE_SIDED: GapKind(
        _IN_DOUBT + "A chat call reports only one of input and output. The other is counted as 0.",
        "Record both counts, and read streams to their end: the output count comes last.",
    ),
    ADK_REASONING: GapKind(
        _IN_DOUBT + "Through LiteLLM, Google ADK 2.17 adds reasoning to an output count that already "
        "includes it, so output may be too high by the reasoning count.",
        "Record with tollgraph.instrument(), or add an instrumentation of the model's client.",
    ),
    LANGFUSE_ESTIMATE: GapKind(
        _IN_DOUBT + "The span itself reported no usage, so these counts may be Langfuse's own estimate.",
        'Ask the provider for usage; for OpenAI chat streams, set stream_options={"include_usage": True}.',
    ),
    NO_DETAILS: GapKind(
        _IN_DOUBT + "OpenInference gives no cache or reasoning counts for OpenAI Agents on the chat API, "
        "so cached input is priced in full.",
        "Add OpenInference's OpenAI instrumentation, or record with tollgraph.instrument().",
    ),
    # In a check of budgets and contracts.
    "no_budgets": GapKind(
        "There is no budget to check.", "Add one to tollgraph.toml; `tollgraph draft` proposes some."
    ),
    "no_requests": GapKind("There is no request to check.", "`tollgraph report` says why."),
    "no_figure": GapKind("No request gives this figure.", "See `tollgraph report`."),
    "estimated": GapKind(
        "The limit lies inside the estimated range.", "Measure the baseline with `tollgraph compare`."
    ),
    "unknown_content": GapKind(
        "Content that is unknown may take the figure over its limit.",
        "`tollgraph report` says what would make it known.",
    ),
    "no_calls": GapKind("{n} request{s} {has} no model call at all.", _TRACE_CLIENT),
    "no_agents": GapKind("{n} request{s} {has} no agent.", _MARK_AGENTS),
    "untiered": GapKind(
        "{n} call{s} {has} no tier.",
        "Give the model a tier or a price in tollgraph.toml.",
        reason="a call has no tier",
        understates=True,
    ),
    "no_cache_counts": GapKind(
        "{n} call{s} {has} no cache counts, so the hit rate is not known.",
        "Record with tollgraph.instrument(), or with a tracer and a provider that report them.",
    ),
    "no_baseline": GapKind(
        "{n} request{s} {has} no baseline that costs anything.",
        "Name a priced model under [baseline], or measure one with `tollgraph compare`.",
    ),
    "no_contract": GapKind(
        "{n} request{s} {has} no handoff with a contract.",
        "Add one under [contracts]; `tollgraph draft` proposes some.",
    ),
    "unjudged": GapKind(
        "{n} handoff{s} {has} a term that the spans say too little about.",
        "`tollgraph report` names the terms.",
    ),
    "no_payload": GapKind(
        "",
        "Give tollgraph.handoff() a payload that it can read, such as a dict, a dataclass or a Pydantic model.",
        reason="the payload was not passed, or could not be read",
    ),
    "no_value": GapKind("", "Shapes are checked only inside a traced app.", reason="the value was not seen"),
    # In a comparison.
    "unmatched": GapKind(
        "Amplification leaves out {n} request{s} whose task has no usable baseline.",
        "Run both sides on the same tasks.",
        reason="the other side has no usable request of that task or class",
    ),
    "different_tools": GapKind(
        "",
        "Give both sides the same tools, as tollgraph.single_agent(model, tools) does for a baseline, "
        "or compare them as they are with --keep-unfair.",
        reason="the two sides had different domain tools",
    ),
    "tools_without_usage": GapKind("", _TRACE_CLIENT, reason="tools ran, but no usage was recorded"),
    "unanswered": GapKind("", "Run the failed tasks again.", reason="the provider answered no call"),
}
