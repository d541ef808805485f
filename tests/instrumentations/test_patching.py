import copy
import pickle
from fractions import Fraction

from tollgraph.instrumentations.patching import Patches


def test_a_patched_method_can_be_pickled_and_copied():
    patches = Patches("fractions")
    patches.wrap(
        "fractions", "Fraction.limit_denominator", lambda call, _self, args, kwargs: call(*args, **kwargs)
    )
    method = Fraction(1, 3).limit_denominator
    try:
        assert pickle.loads(pickle.dumps(method))(2) == copy.deepcopy(method)(2) == Fraction(1, 2)
    finally:
        patches.undo()
