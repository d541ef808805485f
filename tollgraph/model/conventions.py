"""Every attribute name that tollgraph emits, and the store layout that both sides rely on.

The GenAI names are spelled out because the Python semantic-convention constants lag the specification.
"""

SCOPE = "tollgraph"

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL = "gen_ai.request.model"
REQUEST_STREAM = "gen_ai.request.stream"
RESPONSE_MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TIME_TO_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
CONVERSATION_ID = "gen_ai.conversation.id"
AGENT_NAME = "gen_ai.agent.name"
TOOL_NAME = "gen_ai.tool.name"
TRANSFER_TARGET = "gen_ai.transfer.target.name"
TRANSFER_MODE = "gen_ai.transfer.mode"
ERROR_TYPE = "error.type"
SERVER_ADDRESS = "server.address"
SERVER_PORT = "server.port"
USER_ID = "user.id"
CODE_FILE = "code.file.path"
CODE_LINE = "code.line.number"
# On a call outside any agent: the app's function that made it.
CODE_FUNCTION = "tollgraph.function"

# Input includes cache reads and writes; output includes reasoning.
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_write.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
INPUT_AUDIO_TOKENS = "gen_ai.usage.audio.input_tokens"
OUTPUT_AUDIO_TOKENS = "gen_ai.usage.audio.output_tokens"
CACHE_WRITE_1H_TOKENS = "tollgraph.usage.cache_write_1h.input_tokens"
WEB_SEARCHES = "tollgraph.usage.web_searches"
USAGE_PREFIX = "tollgraph.usage."  # of the other units in units.py
COST = "gen_ai.usage.cost.amount"  # whoever worked it out
BILLED_USD = "tollgraph.usage.billed_usd"  # what the biller itself says that it charged, which may be 0

REQUEST_ID = "tollgraph.request.id"
REQUEST_CLASS = "tollgraph.request.class"
# The route or task that it came by, which is its class unless it has another.
REQUEST_ROUTE = "tollgraph.request.route"
REQUEST_TASK = "tollgraph.request.task"
REQUEST_VARIANT = "tollgraph.request.variant"
REQUEST_PASSED = "tollgraph.request.passed"
REQUEST_SCORE = "tollgraph.request.score"
STEP_SCORES = "tollgraph.request.step_scores"
REQUEST_CALLS = "tollgraph.request.calls"

CALLER = "tollgraph.caller"
HANDOFF_KIND = "tollgraph.handoff.kind"
HANDOFF_PURPOSE = "tollgraph.handoff.purpose"
PAYLOAD_BYTES = "tollgraph.handoff.payload.bytes"
PAYLOAD_KEYS = "tollgraph.handoff.payload.keys"
DROPPED_KEYS = "tollgraph.handoff.payload.dropped_keys"
REASON_CHARS = "tollgraph.handoff.reason.chars"
GRAPH_STEP = "tollgraph.graph.step"
VIOLATIONS = "tollgraph.contract.violations"
# On the sender's span of a handoff that leaves the process.
RECIPIENT = "tollgraph.handoff.recipient"
# True on a span that covers time spent waiting for a person.
HUMAN_WAIT = "tollgraph.wait.human"

TIER = "tollgraph.tier"
RETRIES = "tollgraph.retries"
SERVICE_TIER = "tollgraph.service_tier"
SPEED = "tollgraph.speed"
REGION = "tollgraph.region"
# The provider's own word for why its cache missed.
CACHE_MISS_REASON = "tollgraph.cache.miss_reason"
EFFORT = "tollgraph.effort"
# The changes that tollgraph made to this call, and those that it had to leave out. Each is written as an option.
CHANGES = "tollgraph.changes.applied"
FAILED_CHANGES = "tollgraph.changes.failed"
SDK = "tollgraph.sdk"
FRAMEWORK = "tollgraph.framework"
CALLED_TOOLS = "tollgraph.tools.called"
FORCED_TOOLS = "tollgraph.tools.forced"
SYSTEM_CHARS = "tollgraph.prompt.system.chars"
TOOLS_CHARS = "tollgraph.prompt.tools.chars"
MESSAGES_CHARS = "tollgraph.prompt.messages.chars"
PREFIX_CHECKSUM = "tollgraph.prompt.prefix.checksum"
TOOL_NAMES = "tollgraph.prompt.tools.names"
TOOL_SIZES = "tollgraph.prompt.tools.sizes"
LAYOUT = "tollgraph.prompt.layout"
COMPOSITION = "tollgraph.composition"

# The share of traces that the sampler keeps, if it leaves any out.
SAMPLING_RATE = "tollgraph.sampling.rate"
# The running count of spans that one exporter could not deliver.
SPANS_DROPPED = "tollgraph.spans.dropped"

# Operations that the GenAI conventions have no name for.
IMAGE_GENERATION = "image_generation"
VIDEO_GENERATION = "video_generation"
SPEECH = "speech"
TRANSCRIPTION = "transcription"
OCR = "ocr"
REALTIME = "realtime"
BATCH = "batch"
# Calls that are billed, but that no chat model could take over.
NOT_CHAT = (
    "embeddings",
    "rerank",
    IMAGE_GENERATION,
    VIDEO_GENERATION,
    SPEECH,
    TRANSCRIPTION,
    OCR,
    REALTIME,
    BATCH,
)

# How the attributes of any tracer's agent, tool and model spans begin.
ABOUT_MODELS = (
    "gen_ai.",
    "llm.",
    "ai.",
    "openinference.",
    "traceloop.",
    "langfuse.",
    "mlflow.",
    "tollgraph.",
)
# What LangChain's metadata calls an agent that was not built node by node.
PREBUILT_INTEGRATIONS = ("langchain_create_agent", "deepagents")

DELEGATE = "delegate"
TRANSFER = "transfer"
PURPOSES = ("clarification", "escalation", "subtask")
TIERS = ("fast", "mid", "frontier")
BASELINE_VARIANT = "baseline"
CONTROL_VARIANT = "today"  # the requests that a rollout leaves as they are
# Frameworks that their user does not program, and may pay for by subscription. Each has its name in words.
CODING_AGENTS = {"claude-code": "Claude Code", "codex": "Codex"}
JUDGE_CLASS = "(judge)"  # of the requests in which a trial's answers are judged
COSTLIEST, TYPICAL = "costliest", "typical"  # in place of a request's id
USER = "(user)"
UNATTRIBUTED = "(unattributed)"

DEFAULT_STORE = ".tollgraph"
STORE_VARIABLE = "TOLLGRAPH_STORE"
EXPERIMENTS_FOLDER = "experiments"  # what `try` and `optimize` concluded
# Traced apps append OTLP JSON Lines to `incoming/NAME.open`, and rename it to `NAME.jsonl` when done.
INCOMING_FOLDER = "incoming"
OPEN_SUFFIX = ".open"
SEALED_SUFFIX = ".jsonl"
# A writer never appends to a file older than this, so one that is far older was abandoned.
SPAN_FILE_SECONDS = 60
