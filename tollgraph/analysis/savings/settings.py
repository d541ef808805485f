"""How each framework and SDK spells a change. `{}` stands for the new value."""

from collections.abc import Mapping

from tollgraph.analysis.savings.agent_facts import AgentFacts

# Keys are "framework sdk", "framework" and "sdk", which are tried in that order.
Spellings = Mapping[str, str]
_BUILT_ON_LANGCHAIN = ("deepagents", "langgraph")

# Of Claude and Nova, which cache only what is marked.
CACHE_MARKS = {
    "strands": 'cache_config=CacheConfig(strategy="auto") on the model',
    "langchain anthropic": "AnthropicPromptCachingMiddleware(), or cache_control on the model's call",
    "langchain bedrock": 'a {"cachePoint": {"type": "default"}} block in the messages',
    "pydantic-ai": 'model_settings={"cache": True}',
    "litellm": 'cache_control_injection_points=[{"location": "message", "role": "system"}, '
    '{"location": "message", "index": -1}]',
    "anthropic": 'cache_control={"type": "ephemeral"}, on the request and on the last system block',
    "bedrock": '{"cachePoint": {"type": "default"}} after the system prompt and the last message',
}
SYSTEM_CACHE_MARK = {
    **CACHE_MARKS,
    "agno anthropic": "Claude(cache_system_prompt=True)",
    "langchain anthropic": '"cache_control": {"type": "ephemeral"} in the system message\'s last block',
    "pydantic-ai anthropic": 'model_settings={"anthropic_cache_instructions": True}',
    "pydantic-ai bedrock": 'model_settings={"bedrock_cache_instructions": True}',
    "litellm": 'cache_control_injection_points=[{"location": "message", "role": "system"}]',
    "anthropic": '"cache_control": {"type": "ephemeral"} in the last system block',
    "bedrock": '{"cachePoint": {"type": "default"}} after the system prompt',
}
BLOCK_CACHE_MARK = {
    "pydantic-ai": "CachePoint() between the parts of the prompt",
    "bedrock": '{"cachePoint": {"type": "default"}} after that block',
    **dict.fromkeys(("anthropic", "litellm"), '"cache_control": {"type": "ephemeral"} in that block'),
}
CACHE_LIFETIME = {
    "strands": 'CacheConfig(ttl="{}")',
    "langchain anthropic": 'AnthropicPromptCachingMiddleware(ttl="{}"), or "ttl" in each cache_control',
    "pydantic-ai": 'model_settings={"cache": "{}"}',
    "litellm": '"ttl": "{}" in each cache_control',
    "anthropic": '"ttl": "{}" in each cache_control',
    "bedrock": '"ttl": "{}" in each cachePoint',
}
OPENAI_CACHE_LIFETIME = {
    "pydantic-ai": 'model_settings={"openai_prompt_cache_options": {"ttl": "{}"}}',
    "openai": 'prompt_cache_options={"ttl": "{}"}',
}
OPENAI_CACHE_RETENTION = {
    "pydantic-ai": 'model_settings={"openai_prompt_cache_retention": "{}"}',
    "openai": 'prompt_cache_retention="{}"',
}
SYSTEM_PROMPT = {
    "strands": "Agent(system_prompt=…)",
    "smolagents": "instructions=, or prompt_templates=",
    "agent-framework": "Agent(instructions=…)",
    "llama-index": "system_prompt=, or the system ChatMessage",
    "agno": "instructions=, description= or system_message=",
    "deepagents": "system_prompt=",
    "openai-agents": "Agent(instructions=…)",
    "pydantic-ai": "Agent(instructions=…), or a function under @agent.instructions",
    "adk": "LlmAgent(instruction=…)",
    "crewai": "Agent(goal=…, backstory=…)",
    "langchain": "system_prompt=, or the SystemMessage",
    "anthropic": "system=",
    "bedrock": "system=",
    "google-genai": "system_instruction=",
    "openai-responses": "instructions=, or the developer message",
    "openai": "the system message",
    "litellm": "the system message",
}
TOOLS = {
    **dict.fromkeys(("strands", "agent-framework", "agno"), "Agent(tools=[…])"),
    **dict.fromkeys(("smolagents", "llama-index"), "the agent's tools=[…]"),
    "deepagents": "tools=[…], of create_deep_agent or the subagent",
    "langchain": "tools=[…], or bind_tools([…])",
    "openai-agents": "Agent(tools=[…]), or an MCP server's tool_filter",
    "pydantic-ai": "Agent(tools=[…]), or toolset.filtered(…)",
    "adk": "LlmAgent(tools=[…]), or a toolset's tool_filter",
    "crewai": "Agent(tools=[…])",
    "bedrock": "toolConfig=",
    **dict.fromkeys(("openai", "anthropic", "google-genai", "litellm", "ollama"), "tools=[…]"),
}
HANDED_ON = {
    "langchain": 'only the last message of each agent, as with create_supervisor(output_mode="last_message")',
    "openai-agents": "handoff(input_filter=handoff_filters.remove_all_tools)",
}
EFFORT = {
    "strands openai-responses": 'params={"reasoning": {"effort": "{}"}} on the model',
    "strands openai": 'params={"reasoning_effort": "{}"} on the model',
    "agent-framework openai-responses": 'default_options={"reasoning": {"effort": "{}"}}',
    "agent-framework openai": 'default_options={"reasoning_effort": "{}"}',
    "llama-index openai-responses": 'reasoning_options={"effort": "{}"} on the LLM',
    "agno openai": 'reasoning_effort="{}" on the model',
    "langchain": 'reasoning_effort="{}" on the chat model',
    "openai-agents": 'ModelSettings(reasoning={"effort": "{}"})',
    "pydantic-ai": 'model_settings={"thinking": "{}"}',
    "crewai": 'LLM(reasoning_effort="{}")',
    "litellm": 'reasoning_effort="{}"',
    "openai-responses": 'reasoning={"effort": "{}"}',
    "openai": 'reasoning_effort="{}"',
    "anthropic": 'output_config={"effort": "{}"}',
    "google-genai": 'ThinkingConfig(thinking_level="{}")',
    "ollama": 'think="{}"',
}
THINKING_BUDGET = {
    "langchain google-genai": "thinking_budget={} on the chat model",
    "google-genai": "ThinkingConfig(thinking_budget={})",
    **dict.fromkeys(("anthropic", "bedrock", "litellm"), '"budget_tokens": {} in thinking'),
}
MODEL = {
    **dict.fromkeys(("strands", "smolagents"), 'model_id="{}"'),
    "agno": 'id="{}" on the model',
    "crewai": 'LLM(model="{}")',
    "bedrock": "modelId=",
    **dict.fromkeys(("openai", "anthropic", "google-genai", "litellm", "ollama"), 'model="{}"'),
}
FLEX = {
    "strands openai": 'params={"service_tier": "flex"} on the model',
    "strands bedrock": 'BedrockModel(service_tier="flex")',
    "agent-framework openai": 'default_options={"service_tier": "flex"}',
    "llama-index openai": 'additional_kwargs={"service_tier": "flex"} on the LLM',
    "openai-agents": 'ModelSettings(extra_args={"service_tier": "flex"})',
    "pydantic-ai": 'model_settings={"service_tier": "flex"}',
    "bedrock": 'serviceTier={"type": "flex"}',
    **dict.fromkeys(("openai", "google-genai", "litellm"), 'service_tier="flex"'),
}
BATCH = {
    "anthropic": "client.messages.batches.create(…)",
    "bedrock": "create_model_invocation_job(…)",
    "litellm": "litellm.create_batch(…)",
    **dict.fromkeys(("openai", "google-genai"), "client.batches.create(…)"),
}
TOOL_LOOP_LIMIT = {
    "strands": 'agent(…, limits={"turns": …})',
    "smolagents": "the agent's max_steps=…",
    "agent-framework": 'function_invocation_configuration={"max_iterations": …} on the client',
    "llama-index": "run(max_iterations=…)",
    "agno": "Agent(tool_call_limit=…)",
    "langchain": 'ToolCallLimitMiddleware(tool_name="{}", run_limit=…)',
    "openai-agents": "Runner.run(max_turns=…)",
    "pydantic-ai": "UsageLimits(tool_calls_limit=…)",
    "adk": "RunConfig(max_llm_calls=…)",
    "crewai": "Agent(max_iter=…)",
}


def setting_for(agent: AgentFacts, spellings: Spellings, value: str = "") -> str | None:
    own = agent.framework or ""
    frameworks = [own, "langchain"] if own in _BUILT_ON_LANGCHAIN else [own]
    sdk = agent.sdk or ""
    sdks = [sdk, "openai"] if sdk.startswith("openai") else [sdk]
    keys = [*(f"{framework} {sdk}" for framework in frameworks for sdk in sdks), *frameworks, *sdks]
    return next((spellings[key].replace("{}", value) for key in keys if key in spellings), None)
