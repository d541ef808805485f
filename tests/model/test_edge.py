import pytest

from tollgraph.model.edge import Edge


@pytest.mark.parametrize("text", ["a -> b", "a->b", "a → b", "a:b", " a : b "])
def test_every_spelling_reads_as_the_same_edge(text):
    edge = Edge.parse(text)
    assert (str(edge), edge.option, edge.label) == ("a -> b", "a:b", "a → b")


@pytest.mark.parametrize("text", ["a", "a ->", "a -> b -> c", "a:b:c"])
def test_text_that_is_not_one_edge_is_refused(text):
    with pytest.raises(ValueError, match="caller -> callee"):
        Edge.parse(text)


def test_an_agent_may_have_a_colon_in_its_name():
    edge = Edge("lead", "mcp:search")
    assert Edge.parse("lead -> mcp:search") == Edge.find("lead:mcp:search", [Edge("a", "b"), edge]) == edge
    assert Edge.find("mcp:search", [edge]) is None
