"""The examples of the language's manual compile, and the editors know its keywords.

An example whose first line is `// name.kg` may be imported by later ones. One with `// error` must fail on that line.
"""

import json
import re

import pytest
from conftest import ROOT


@pytest.mark.parametrize("page", ["language.md", "stdlib.md"])
def test_examples(kgenc, tmp_path, page):
    examples = re.findall(r"^```c\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)
    assert examples
    wrong = []
    for example in examples:
        named = re.match(r"// (\w+\.kg)\n", example)
        source = tmp_path / (named[1] if named else "example.kg")
        source.write_text(example, encoding="utf-8")
        marked = {number for number, line in enumerate(example.splitlines(), 1) if "// error" in line}
        result = kgenc("check", source, status=None)
        reported = {int(line) for line in re.findall(r":(\d+):\d+: (?:error|warning):", result.stderr)}
        if reported != marked or result.returncode != bool(marked):
            wrong.append(example + result.stderr)
    assert not wrong, "\n".join(wrong)


def test_keyword_lists_are_whole():
    def words(path):
        return set(re.findall(r"\w+", (ROOT / path).read_text(encoding="utf-8")))

    keywords = set(re.findall(r'"(\w+)"', (ROOT / "parser/words.cpp").read_text(encoding="utf-8")))
    assert "foreach" in keywords
    assert keywords <= words("docs/language.md")
    assert keywords <= words("editors/vim/syntax/kg.vim")
    grammar = json.loads((ROOT / "editors/vscode/kg.tmLanguage.json").read_text(encoding="utf-8"))
    patterns = [rule["match"] for rule in grammar["patterns"] if "match" in rule]
    assert [word for word in keywords if not any(re.fullmatch(pattern, word) for pattern in patterns)] == []
