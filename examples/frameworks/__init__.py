"""One supervisor design in ten frameworks and in plain Python. Only the last imports tollgraph.

The supervisor asks research, which looks an order up; then the drafter; then the drafter again.

    python -m examples.frameworks tollgraph run -- python -m examples.frameworks.langgraph_app
    tollgraph report

`python -m examples.frameworks COMMAND` points the command at a scripted model, through the usual base-URL
variables. Leave it out to use a real provider.
"""
