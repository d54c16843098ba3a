"""Times other patterns and shapes on the cpu target with `kgenc bench`, as multiples of the floor."""

import argparse
import json
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
NEAR_FLOOR = 1.5

# A kernel and its sizes, which give it about 130 MB.
TUNED = """
byte_table n=64e6; upsample h=2600 w=2600; scan_columns h=4000 w=4000; scan_rows h=4000 w=4000;
blur_colours h=4500 w=4800; swap_heads b=16 s=1024 h=32 d=64; matrix_vector m=6000 n=6000; argmin_all n=32e6;
luma_u8 h=16000 w=1920; channels_u8 h=2891 w=2891 c=3; to_planes_u8 n=7 h=1080 w=1920 c=3;
to_pixels_f32 c=3 h=2000 w=2800; flip_f32 h=4000 w=4001; permute_f16 n=100 s=3136 c=96; transpose_u8 m=8001 n=8003;
sum_short_rows rows=8e6 n=3; softmax_f32 rows=16e5 n=10; histogram_f32 h=5600 w=5601; bounding_box n=11e6;
turn_batch b=200 m=300 n=280; turn_pixels h=2000 w=2500 c=3; turn_colours h=4500 w=4600; flip_pixels h=4500 w=4800 c=3;
blur_pixels h=4500 w=4800 c=3; blur_planes n=8e4 h=14 w=14; brightest h=6000 w=7000 c=3;
resize h=3000 w=3000 rows=4800 columns=4800; centre_spectrum h=4000 w=4000; total_power t=2000 c=2000 p=4;
residual h=5600 w=5600; smooth_rows h=3300 w=3301
"""
UNTUNED = """
momentum n=8e6; choose h=2800 w=2801; dequantise rows=11000 n=4096; crop h=4700 w=4701; to_mono n=22e6 channels=2;
drop_alpha h=4320 w=4320; power_spectrum n=7e6; gradient h=3300 w=3301; divergence h=2400 w=2400; roll h=4000 w=4001;
squared_error h=4000 w=4001; row_range rows=32000 n=2001; frame_mean frames=30 h=1080 w=1920; any_nan n=16e6;
move n=2e6; decimate n=8e6; pack_bayer h=2800 w=2801; shift_pixels h=3000 w=2801 c=4;
motion frames=60 h=1080 w=1921; label_totals h=5000 w=5001; staggered h=1800 w=1800; upwind h=3300 w=3300;
coarsen d=150 h=150 w=150; profile d=250 h=251 w=252; courant n=3e6; detect t=4600 c=4601; reverse_band t=2600 c=4096;
weighted_sum t=3300 c=3000
"""


def over_floor(kgenc: str, case: str, threads: int) -> float:
    kernel, *sizes = case.split()
    source = HERE.parent / "workloads" / f"{kernel}.kg"
    words = [kgenc, "bench", str(source if source.exists() else HERE / "shapes.kg"), kernel, *sizes, "-tcpu", "--json"]
    figures = json.loads(subprocess.check_output(words, env={**os.environ, "OMP_NUM_THREADS": str(threads)}))
    return float(figures["microseconds"] / figures["floor_microseconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the kernels whose name starts with one of these")
    parser.add_argument("--kgenc", default=os.environ.get("KGENC", "kgenc"))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    options = parser.parse_args()
    for title, text in (("Tuned", TUNED), ("Untuned", UNTUNED)):
        print(f"\n| {title} | {' | '.join(f'Threads: {count}' for count in options.threads)} |")
        print("| --- " * (1 + len(options.threads)) + "|")
        rows = []
        for case in (case for case in map(str.strip, text.split(";")) if case.startswith(tuple(options.names or [""]))):
            rows.append([over_floor(options.kgenc, case, count) for count in options.threads])
            print(f"| {case} | {' | '.join(f'{ratio:.2f}' for ratio in rows[-1])} |", flush=True)
        near = [sum(row[k] <= NEAR_FLOOR for row in rows) for k in range(len(options.threads))]
        print(f"| Within {NEAR_FLOOR}, of {len(rows)} | {' | '.join(map(str, near))} |")


if __name__ == "__main__":
    main()
