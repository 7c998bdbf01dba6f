import copy
import pickle
from argparse import Namespace

import pytest

from coalition_probe.integrations.intercept import intercepted


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_only_the_target_is_intercepted_and_only_inside_the_block(clone):
    target = Namespace(a=1)
    with intercepted(target, "__contains__", lambda original, key: not original(key)):
        assert not target.__contains__("a")
        assert clone(target).__contains__("a")
    assert vars(target) == {"a": 1}
