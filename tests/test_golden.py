"""The text generated from tests/golden/NAME.kg is kept in tests/golden/NAME/."""

import pytest
from conftest import ROOT, generated_targets


@pytest.mark.parametrize("module", sorted(ROOT.glob("tests/golden/*.kg")), ids=lambda path: path.stem)
def test_generated_text(kgenc, expect_text, tmp_path, module):
    kgenc(module, "-t", ",".join(generated_targets()), "--python", "-o", tmp_path)
    kept = module.with_suffix("")
    for file in sorted(tmp_path.iterdir()):
        expect_text(kept / file.name, file.read_text(encoding="utf-8"))
    assert {file.name for file in kept.iterdir()} == {file.name for file in tmp_path.iterdir()}
