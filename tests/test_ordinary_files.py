"""Sources as editors save them, and users' text that must stay text."""

import json

from conftest import generated_targets, run, why_missing

SOURCE = """/// Adds a to x.
kernel add(f32 a,
           /// Η είσοδος
           in f32 x(n),
           out f32 y(n)) {
    // 足し算
    y = a + x; /* שלום */
}
"""

VARIANTS = {
    "crlf": SOURCE.replace("\n", "\r\n"),
    "cr": SOURCE.replace("\n", "\r"),
    "byte order mark": "\ufeff" + SOURCE,
    "tabs": SOURCE.replace("    ", "\t"),
    "no last newline": SOURCE.rstrip(),
    "a last comment with no newline": SOURCE + "// end",
    "spaces at the ends of lines": SOURCE.replace("\n", "  \n"),
}


def generate(kgenc, folder, name, text, *options):
    folder.mkdir()
    (folder / name).write_bytes(text.encode())
    kgenc(folder / name, "-t", ",".join(generated_targets()), "--python", "-o", folder / "gen", *options)
    return {path.name: path.read_bytes() for path in (folder / "gen").iterdir()}


def test_every_way_of_saving_gives_the_same_bytes(kgenc, tmp_path):
    plain = generate(kgenc, tmp_path / "plain", "2d-scale.kg", SOURCE)
    assert "Η είσοδος" in plain["kg_2d_scale_cpu.h"].decode()
    for name, text in VARIANTS.items():
        assert generate(kgenc, tmp_path / f"déjà {name}", "2d-scale.kg", text) == plain, name


ODD_NAME = 'a "b" %s $(c) ??) é\\.kg'
ODD_TEXT = """/// */ nonsense /* ??/
/// \"\"\" $(x) %n `y` \\
kernel pick(/// *\\
            in i32 at(n),
            /// / ??/
            in f32 x(m), out f32 y(n)) {
    require(n % /* */ 2 == 0 /* "%s" ??/
    \\ */ || m > 9);
    y = x(at /* "%d\\ ??) */);
}
"""


def test_comments_and_file_names_stay_text_in_generated_code(kgenc, tmp_path):
    files = generate(kgenc, tmp_path / "odd", ODD_NAME, ODD_TEXT, "--name", "odd", "--line-directives")
    gen = tmp_path / "odd" / "gen"
    compile(files["odd.py"], "odd.py", "exec")
    sources = [name for name in files if name.endswith(".c")]
    if why_missing("opencl_headers"):
        sources.remove("odd_opencl.c")
    kgenc("gap-stand-in", "-o", gen)
    run("cc", "-std=c99", "-fopenmp", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources, cwd=gen)


def test_comments_and_file_names_stay_text_in_messages(target, tmp_path):
    (tmp_path / ODD_NAME).write_text(ODD_TEXT, encoding="utf-8")

    def pick(at, status):
        return target.kgenc("run", tmp_path / ODD_NAME, "pick", "x=[5, 6]", f"at={at}", status=status)

    assert json.loads(pick([1, 0], 0).stdout.partition("=")[2]) == [6, 5]
    assert f"{ODD_NAME}:9" in pick([1, 2], 1).stderr
    assert "n %" in pick([1], 1).stderr
