"""Shows that kgenc_random can fail: links it with planted bugs, and expects it to find each when that one is awake.

The argument is a Ninja build folder in which kgenc_random has been built. No source file is changed.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PASSES = Path(__file__).resolve().parents[2] / "codegen" / "passes"
SEEDS = 5000

# For a file in codegen/passes: one of its expressions, and a wrong one.
BUGS = {
    "guard": ("maximum(last * 2, 1)", "maximum(last * 2 + 1, 1)"),
    "merge_loops": ("!buffers_among(written_variables(prefix)).empty()", "false"),
    "split_stages": ("both(guard, negation(load(taken)))", "guard"),
    "carry_locals": ("axis.index - axis.begin", "load(axis.index)"),
    "widen_reduce": ("combined(combine, cast(type, load(narrow, at)), load(wide, at))", "load(wide, at)"),
    "fuse_stages": ("stays_at_point(fused, with_aliases(shared, kernel))", "true"),
    "reduce": ("minimum(first + span, share.items.end)", "minimum(first + span - 1, share.items.end)"),
    "tile": ("!is_harmless(body)", "false"),
    "box_moves": ("skew * 8", "skew / 2 * 16"),
    "pair_lanes": ("next(operands[0])", "operands[0]"),
    "tabulate": ("cast(input->type, load(at))", "cast(input->type, minimum(load(at), 254))"),
    "unroll": ("loop.axis.begin + turn", "number(loop.axis.begin->type, turn)"),
    "simplify": ("!fixed.contains(source)", "true"),
    "hoist": ("!assigned.contains(declaration->variable)", "true"),
    "narrow": ("is_signed(expr->type) && a.low >= 0", "is_signed(expr->type)"),
    "count_turns": ("maximum(turns, 0)", "maximum(turns - 1, 0)"),
    "sorting_loops": ("same(first->value, b)", "true"),
    "find_tables": ("written_variables(Statements(block).subspan(end)).contains(array)", "false"),
    "spelt_borders": ("node.access.border = border", "node.access.border = Border::Clamp"),
    "divided_axes": ("equal(stage.axes.back().end % divisor, 0)", "boolean(true)"),
    "row_gathers": ("divisor % axis.size != 0", "false"),
    "gathering_loops": ("select(update.turns.condition, term, identity_under(fold, target->type))", "term"),
    "choosing_loops": ("less(position.term, position.total)", "less(position.total, position.term)"),
    "find_searches": ("from + cast(Type::I64, first)", "cast(Type::I64, first)"),
    "legalise": ("from.low < to.low", "from.low < to.low && to.low != 0"),
}
SWITCH = """#include <cstdlib>
#include <cstring>
static bool is_planted(const char* name) { return std::strcmp(std::getenv("PLANTED"), name) == 0; }
"""


def text_of(source):
    text = source.read_text(encoding="utf-8")
    if source.stem not in BUGS:
        return text
    right, wrong = BUGS[source.stem]
    if right not in text:
        sys.exit(f"{source} no longer holds '{right}'")
    return text.replace(right, f'(is_planted("{source.stem}") ? {wrong} : {right})')


def build_with_bugs(build, work):
    """An object that is linked ahead of the library takes the place of the library's own."""
    (work / "bugs.cpp").write_text(SWITCH + "".join(map(text_of, sorted(PASSES.glob("*.cpp")))), encoding="utf-8")
    commands = subprocess.check_output(["ninja", "-t", "commands", "kgenc_random"], cwd=build, text=True).splitlines()
    compiler = shlex.split(next(line for line in commands if "kgenc_codegen.dir" in line))
    options = ["-w", "-Og", "-c", work / "bugs.cpp", "-o", work / "bugs.o"]
    subprocess.check_call([*compiler[: compiler.index("-MD")], *options], cwd=build)
    linker = shlex.split(commands[-1].split("&&")[1])
    at = linker.index("-o")
    subprocess.check_call([*linker[:at], work / "bugs.o", "-o", work / "kgenc_random", *linker[at + 2 :]], cwd=build)
    return work / "kgenc_random"


def is_found(program, name, seeds):
    command = [program, "--count", str(seeds), "--shrink", "0"]
    result = subprocess.run(command, env={**os.environ, "PLANTED": name}, capture_output=True, text=True, check=False)
    print(f"{name}: {(result.stdout or result.stderr).splitlines()[0][:100]}", flush=True)
    return result.returncode == 1


def main():
    with tempfile.TemporaryDirectory() as work:
        program = build_with_bugs(Path(sys.argv[1]).resolve(), Path(work))
        if is_found(program, "no bug", 1000):
            sys.exit("kernels differ with no bug awake")
        missed = [name for name in BUGS if not is_found(program, name, SEEDS)]
    sys.exit(f"missed in {SEEDS} seeds: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
