import os
import subprocess
import sys
from pathlib import Path


def test_collectives_keep_their_order_and_ddp_trains_as_in_eager():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    ranks = subprocess.run(
        [*torchrun, *on_loopback, Path(__file__).with_name("data_parallel.py")],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        timeout=300,
    )
    assert "rank 0 agrees" in ranks.stdout
    assert "rank 1 agrees" in ranks.stdout
