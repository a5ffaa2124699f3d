"""A softmax in the spelling of nvfuser_direct: bare numbers, and lists for shapes."""

import torch
from nvfuser_direct import DataType, FusionDefinition, PythonProfiler

x = torch.randn(4, 8, device="cuda", dtype=torch.bfloat16)

with FusionDefinition() as fd:
    tv0 = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16)
    tv1 = fd.ops.mul(tv0, 0.5)
    tv2 = fd.ops.exp(fd.ops.sub(tv1, fd.ops.max(tv1, dims=[1], keepdim=True)))
    tv3 = fd.ops.broadcast_in_dim(fd.ops.sum(tv2, dims=[1]), tv0.shape(), broadcast_dims=[0])
    fd.add_output(fd.ops.cast(fd.ops.div(tv2, tv3), dtype=DataType.BFloat16))

with PythonProfiler() as profiler:
    (y,) = fd.execute([x], device="cuda:0")
torch.cuda.synchronize()
torch.testing.assert_close(y, torch.softmax(x * 0.5, 1))
print("kernels:", profiler.profile.segments)
