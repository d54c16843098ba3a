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
residual h=5600 w=5600; smooth_rows h=3300 w=3301; frame_mean frames=30 h=1080 w=1920; motion frames=60 h=1080 w=1921;
coarsen d=150 h=150 w=150; profile d=250 h=251 w=252; weighted_sum t=3300 c=3000; batch_mean n=256 c=2560 h=7 w=7;
plane_means n=512 c=2560 h=7 w=7; column_bytes r=60000 c=2000; max_pool n=2000 h=56 w=56; row_argmin r=1e6 n=30;
swap_rows a=500 b=800 c=40; depthwise_pixels n=40 h=56 w=56 c=128; choose h=2800 w=2801; pack_bayer h=2800 w=2801;
column_peaks r=30000 c=1000; class_map n=12 c=21 h=500 w=500; curl d=200 h=200 w=200; lower_triangle b=1000 n=128;
every_other r=60000 c=200; wave d=200 h=200 w=200; embed v=2e5 d=96 n=17e4; bag v=4e5 d=64 n=2e4 m=20;
crop_planes n=4096 h=56 w=56; pool_pixels h=1000 w=800 c=32; symmetrise n=2800; dedisperse c=1024 t=125000;
stream_lattice h=2000 w=2000; box27 d=250 h=250 w=250; masked_fill r=4000 c=4000; tile h=2200 w=2201
"""
UNTUNED = """
momentum n=8e6; dequantise rows=11000 n=4096; crop h=4700 w=4701; to_mono n=22e6 channels=2; drop_alpha h=4320 w=4320;
power_spectrum n=7e6; gradient h=3300 w=3301; divergence h=2400 w=2400; roll h=4000 w=4001; squared_error h=4000 w=4001;
row_range rows=32000 n=2001; any_nan n=16e6; move n=2e6; decimate n=8e6; shift_pixels h=3000 w=2801 c=4;
label_totals h=5000 w=5001; staggered h=1800 w=1800; upwind h=3300 w=3300; courant n=3e6; detect t=4600 c=4601;
reverse_band t=2600 c=4096; centre_planes n=5000 h=56 w=56; centre_columns r=8000 c=2000; mean_colour h=6000 w=7000;
running_totals t=20000 n=400; integrate t=3500 c=1000; bin_channels t=8000 c=250; correlate t=16000 c=1024;
from_chroma h=2700 w=2700; quantise r=26000 c=1000; row_scales r=500000 c=128;
repeat_rows r=16000 k=8 c=220; split_columns r=160000 c=48; blur_down h=8000 w=4000;
median_in_time t=4000 n=4001; vector_matrix m=60000 n=500; small_products b=30000 m=32 n=32;
byte_products m=32000 n=4000; kinetic_energy d=175 h=175 w=175; interior_max d=320 h=320 w=320;
plane_totals a=40000 b=28 c=28; stack_total a=100 b=400 c=400; reverse_axes a=250 b=256 c=260;
eliminate k=64 n=85000; filter_bank t=4000 c=4096; mean_of_numbers r=40000 c=801; banded n=23e5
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
