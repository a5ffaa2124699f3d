"""One process's wait for a first answer, in seconds: ``first_answer.py WAY ARGUMENT``.

Nothing is imported before its time, since a loaded model's wait includes its imports.
"""

import sys
import time

import numpy as np

TOKENS = np.ones((4, 20), np.int64)


def compiled(backend: str) -> float:
    import torch

    from benchmarks.serving.networks import NETWORKS

    model, tokens = NETWORKS["MiniLM, 16 tokens"].make_module().eval(), torch.from_numpy(TOKENS)
    torch._dynamo.mark_dynamic(tokens, [0, 1])
    start = time.perf_counter()
    with torch.no_grad():
        torch.compile(model, backend=backend)(tokens)
    return time.perf_counter() - start


def loaded(path: str) -> float:
    start = time.perf_counter()
    import frit

    frit.load(path)(TOKENS)
    return time.perf_counter() - start


if __name__ == "__main__":
    print({"compiled": compiled, "loaded": loaded}[sys.argv[1]](sys.argv[2]))
