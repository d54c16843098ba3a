"""Each module in tests/kernels, on each target, against the interpreter."""

import pytest
from conftest import ROOT


@pytest.mark.parametrize("module", sorted(ROOT.glob("tests/kernels/*.kg")), ids=lambda path: path.stem)
def test_agrees_with_the_interpreter(device_target, module):
    device_target.kgenc("test", module)
