"""Follows each page of the manual from top to bottom, in a folder of its own.

| A fenced block                                     | is                                                             |
|----------------------------------------------------|----------------------------------------------------------------|
| that starts with a comment holding just a filename | saved as that file                                             |
| sh, python                                         | run                                                            |
| console                                            | run, and must print what it shows; `...` stands for any text   |
| kg                                                 | checked                                                        |
| after `<!-- from: FILE -->`                        | found in that file, but for spacing and `...`                  |
| after `<!-- needs: cuda torch -->`                 | left out where conftest.why_missing() gives a reason           |
| after `<!-- not run: REASON -->`                   | left out                                                       |

A command must fail exactly when the text shown for it has "error:".
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import KGENC, ROOT, run, run_kgenc, why_missing

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/**/README.md")])
BLOCK = re.compile(r"(?:^<!-- (from|needs|not run): ([^\n]*) -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MAKE_TARGET = re.compile(r"^make (?:-C \S+ )?-f Makefile\.ci ([\w-]+).*", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|#|/\*) ((?:[\w-]+/)*(?:[\w-]+\.[a-z]+|Makefile))(?: \*/)?\n")


def shows(expected, actual, whole):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
    return (re.fullmatch if whole else re.search)(pattern, " ".join(actual.split()))


class Reader:
    def __init__(self, folder, prefix, page):
        # A sample's commands are typed in its own folder, and all others at the top.
        self.folder = folder / page.parent.relative_to(ROOT) if page.parent.parent == ROOT / "samples" else folder
        path = os.pathsep.join([str(KGENC.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "CMAKE_PREFIX_PATH": str(prefix)}
        shutil.copytree(ROOT / "samples", folder / "samples", ignore=shutil.ignore_patterns("build"))
        for name in ("bench", "stdlib", "tests"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").mkdir()
        (folder / "build" / "kgenc").symlink_to(KGENC)
        (folder / "build" / "tests").symlink_to(KGENC.parent / "tests")

    def shell(self, script, status=0):
        # These build kgenc and run these tests, so it is enough that they exist.
        for name in MAKE_TARGET.findall(script):
            assert re.search(rf"^(\S+ )*{name}( \S+)*:", (ROOT / "Makefile.ci").read_text(), re.MULTILINE), name
        script = MAKE_TARGET.sub("", script)
        return run("bash", "-ec", "exec 2>&1\n" + script, cwd=self.folder, env=self.env, status=status)

    def console(self, text):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            result = self.shell(command, status=None)
            assert (result.returncode != 0) == ("error:" in shown), f"$ {command}\n{result.stdout}"
            assert shows(shown, result.stdout, whole=True), f"$ {command}\n{result.stdout}"

    def follow(self, language, text):
        if name := FILE_NAME.match(text):
            (self.folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name[1]).write_text(text, encoding="utf-8")
        elif language == "sh":
            self.shell(text)
        elif language == "console":
            self.console(text)
        elif language == "python":
            run(sys.executable, "-c", text, cwd=self.folder, env=self.env)
        elif language == "kg":
            (self.folder / "example.kg").write_text(text, encoding="utf-8")
            run_kgenc("check", "example.kg", cwd=self.folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_page(page, tmp_path, request):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text))):
        assert (page.parent / link).exists(), f"the link to {link} leads nowhere"

    needs_package = "find_package(kgenc" in text and not why_missing("cmake")
    reader = Reader(tmp_path, request.getfixturevalue("installed") if needs_package else "", page)
    for directive, detail, language, block in BLOCK.findall(text):
        if directive == "from":
            assert shows(block, (reader.folder / detail).read_text(encoding="utf-8"), whole=False), (
                f"{detail} lacks\n{block}"
            )
        elif not directive or (directive == "needs" and not any(map(why_missing, detail.split()))):
            reader.follow(language, block)
