"""Follows each page of the manual from top to bottom, in a folder of its own.

| A fenced block                                     | is                                                             |
|----------------------------------------------------|----------------------------------------------------------------|
| that starts with a comment holding just a filename | saved as that file                                             |
| sh, python                                         | run                                                            |
| console                                            | run, and must print what it shows; `...` stands for any text   |
| kg                                                 | checked                                                        |
| after `<!-- from: FILE -->`                        | found in that file, but for spacing and `...`                  |
| after `<!-- needs: cuda torch -->`                 | left out where conftest.why_missing() gives a reason           |
| text, mako                                         | output, or another tool's source; any other block is an error  |

A command must fail exactly when the text shown for it has "error:". The cheap targets of Makefile.ci are run on the
build under test. The others are only expanded here, and test_docs_commands.py runs them.
"""

import os
import re
import runpy
import shutil
import site
import sys
from pathlib import Path

import pytest
from conftest import KGENC, ROOT, run, run_kgenc, why_missing

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/**/README.md")])
PAGES.append(ROOT / "editors/README.md")
BLOCK = re.compile(r"(?:^<!-- (from|needs): ([^\n]*) -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MAKE = re.compile(
    r"^make(?P<rest> (?:-C \S+ )?-f Makefile\.ci (?P<arguments>(?P<target>[\w-]+)(?:\\\n|[^#\n])*))", re.M
)
CHEAP_TARGETS = ("demo", "fuzz", "package")
# test_language_docs.py checks their examples.
LANGUAGE_PAGES = ("language.md", "stdlib.md")
FILE_NAME = re.compile(r"(?://|#|/\*) ((?:[\w-]+/)*(?:[\w-]+\.[a-z]+|Makefile))(?: \*/)?\n")


def shows(expected, actual, whole):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in expected.split("..."))
    return (re.fullmatch if whole else re.search)(pattern, " ".join(actual.split()))


class Reader:
    def __init__(self, folder, prefix, page):
        self.page = page
        # A sample's commands are typed in its own folder, and all others at the top.
        self.folder = folder / page.parent.relative_to(ROOT) if page.parent.parent == ROOT / "samples" else folder
        path = os.pathsep.join([str(KGENC.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "CMAKE_PREFIX_PATH": str(prefix), "HOME": str(folder)}
        self.env["PYTHONUSERBASE"] = site.getuserbase()
        self.env.update(runpy.run_path(str(ROOT / "samples/flow/solver/check.py"))["MPI_SETTINGS"])
        shutil.copytree(ROOT / "samples", folder / "samples", ignore=shutil.ignore_patterns("build"))
        for name in ("bench", "editors", "stdlib", "tests", "Makefile.ci"):
            (folder / name).symlink_to(ROOT / name)
        (folder / "build").mkdir()
        for name in ("kgenc", "tests", "cmake_install.cmake", "CPackConfig.cmake"):
            (folder / "build" / name).symlink_to(KGENC.parent / name)
        # A test installs no packages.
        (folder / "cmake").mkdir()
        (folder / "cmake" / "install-missing.sh").symlink_to(shutil.which("true"))

    def shell(self, script, status=0, runs_make=False):
        def with_options(use):
            runs = runs_make or use["target"] in CHEAP_TARGETS
            return ("make -o build -o random-kernels" if runs else "make -n") + use["rest"]

        for use in MAKE.finditer(script):
            for variable in re.findall(r" ([A-Z_]+)=", use["arguments"]):
                assert f"$({variable})" in (ROOT / "Makefile.ci").read_text(), f"Makefile.ci does not read {variable}"
        script = "exec 2>&1\n" + MAKE.sub(with_options, script)
        result = run("bash", "-ec", script, cwd=self.folder, env=self.env, status=status)
        for program in re.findall(r" ((?:bench|tests)/[\w/]+\.py)\b", result.stdout):
            assert (ROOT / program).exists(), f"{script} needs {program}"
        return result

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
        else:
            is_checked_elsewhere = language == "c" and self.page.name in LANGUAGE_PAGES
            assert language in ("text", "mako") or is_checked_elsewhere, f"nothing runs\n{text}"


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
