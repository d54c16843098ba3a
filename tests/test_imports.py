"""How the files of a module are found and read."""

import pytest


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def test_each_file_is_read_once_and_the_nearest_wins(kgenc, tmp_path):
    files = {
        "main.kg": 'import "déjà vu/a.kg"; import "link.kg"; import "c.kg"; const int total = a + b + c;',
        "déjà vu/a.kg": 'import "b.kg"; import "../main.kg"; import <random>; const int a = 1;',
        "déjà vu/b.kg": 'import "./a.kg"; import <random>; const int b = 2;',
        "path/b.kg": "hidden by the file beside the importer",
        "path/c.kg": "const int c = 3;",
    }
    write(tmp_path, files)
    (tmp_path / "link.kg").symlink_to("déjà vu/b.kg")
    assert kgenc("check", "main.kg", "-I", "path", cwd=tmp_path).stderr == ""


def test_an_error_names_the_imported_file(kgenc, tmp_path):
    write(tmp_path, {"main.kg": 'import "lib/a.kg";\nimport "wide.kg";', "lib/a.kg": "\nconst int a = ;"})
    (tmp_path / "wide.kg").write_text("const int b = 1;", encoding="utf-16")
    stderr = kgenc("check", "main.kg", cwd=tmp_path, status=1).stderr
    assert "lib/a.kg:2:15: error: expected an expression" in stderr
    assert "main.kg:2:8: error: 'wide.kg' is UTF-16" in stderr


@pytest.mark.parametrize(("path", "cause"), [("absent.kg", "No such file"), (".", "Is a directory")])
def test_unreadable_module(kgenc, tmp_path, path, cause):
    assert f"cannot read '{path}': {cause}" in kgenc("check", path, cwd=tmp_path, status=1).stderr
