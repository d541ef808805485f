"""LangGraph, and the LangChain agents, tools and chat models that run on it.

Callbacks can neither make a run current around a node nor say which node led to it, so these are wrappers.
"""

from tollgraph.instrumentations.frameworks.hooks import notes_definition, scoped
from tollgraph.instrumentations.frameworks.langchain import chat_models, checkpoints, graphs, nodes, tools
from tollgraph.instrumentations.patching import Patches


def install(patches: Patches) -> None:
    # By the builder, which a compiled graph shares with its copies.
    patches.wrap("langgraph.graph.state", "StateGraph.compile", notes_definition(id, replace=True))
    patches.wrap("langgraph.pregel.main", "Pregel.stream", checkpoints.stream)
    patches.wrap("langgraph.pregel.main", "Pregel.astream", checkpoints.astream)
    patches.wrap("langgraph.pregel._loop", "PregelLoop.after_tick", graphs.after_step)
    for name in ("SyncPregelLoop.__exit__", "AsyncPregelLoop.__aexit__"):
        patches.wrap("langgraph.pregel._loop", name, checkpoints.leave_loop)
    for name in ("run_with_retry", "arun_with_retry"):
        patches.wrap("langgraph.pregel._runner", name, nodes.run_task)
    for name in ("run", "arun"):
        patches.wrap("langchain_core.tools.base", f"BaseTool.{name}", scoped(tools.open_tool))
    models = "langchain_core.language_models.chat_models"
    for name in ("_generate_with_cache", "_agenerate_with_cache"):
        patches.wrap(models, f"BaseChatModel.{name}", scoped(chat_models.open_generation))
    patches.wrap(models, "BaseChatModel.stream", chat_models.stream)
    patches.wrap(models, "BaseChatModel.astream", chat_models.astream)
