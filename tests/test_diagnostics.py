"""`kgenc check NAME.kg` must print exactly NAME.stderr. A first line `// options: ...` adds to the command line."""

import re
import shlex

import pytest
from conftest import ROOT
from test_limits import PAST

FOLDER = ROOT / "tests" / "diagnostics"


@pytest.mark.parametrize("source", sorted([*FOLDER.glob("*.kg"), *FOLDER.glob("*.yaml")]), ids=lambda path: path.stem)
def test_messages(kgenc, expect_text, source):
    options = re.match(r"// options: (.*)", source.read_text(encoding="utf-8", errors="replace"))
    words = shlex.split(options[1]) if options else []
    # A fault in a manifest, or a back end's refusal, shows only when code is generated.
    command = ["--verify"] if "-t" in words or source.suffix == ".yaml" else ["check"]
    result = kgenc(*command, source.name, *words, cwd=FOLDER, status=int(source.name.startswith("fail_")))
    expect_text(source.with_suffix(".stderr"), result.stderr)


def test_every_kind_is_shown():
    sources = [
        path for top in ("parser", "codegen", "backends", "runner", "cli") for path in ROOT.glob(f"{top}/**/*.?pp")
    ]
    code = "".join(re.sub(r"//.*", "", path.read_text(encoding="utf-8")) for path in sources)
    kinds = set(re.findall(r'DiagnosticKind\s+\w+\s*\{\s*"([^"]+)"', code))
    messages = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.stderr"))
    # Sources past a limit are too long to keep as files.
    messages += "".join(kind for kind, _, _ in PAST.values())
    assert kinds
    assert sorted(kind for kind in kinds if f"[{kind}]" not in messages) == []
