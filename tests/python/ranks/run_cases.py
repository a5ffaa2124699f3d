"""Runs every case on this rank: ``mpirun -n 2 python run_cases.py cpu|cuda [WORD]``.

Starting ranks takes far longer than a case does, so one job runs them all.
"""

import os
import sys

import collective_cases
import error_cases
import mesh_cases
import replay_cases
import slice_cases
from place import Place

CASES = {
    name.removeprefix("case_"): case
    for module in (collective_cases, slice_cases, replay_cases, error_cases, mesh_cases)
    for name, case in vars(module).items()
    if name.startswith("case_")
}


def main(device, word=""):
    place = Place(device == "cuda")
    chosen = [case for name, case in CASES.items() if word in name]
    for case in chosen:
        case(place)
    assert "TORCHELASTIC_RUN_ID" in os.environ or "torch" not in sys.modules
    comm = place.comm
    line = f"rank {comm.rank()}, one of {comm.local_size()} on its host, passed {len(chosen)}\n"
    os.write(1, line.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
