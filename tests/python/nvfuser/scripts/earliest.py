"""A sum of rows as it was written in 2022, when nvFuser was a part of PyTorch."""

import torch
from torch._C._nvfuser import DataType, Fusion, FusionDefinition

fusion = Fusion()
with FusionDefinition(fusion) as fd:
    t0 = fd.define_tensor(2, DataType.Half)
    t1 = fd.ops.mul(t0, fd.define_constant(0.5))
    fd.add_output(fd.ops.sum(t1, axis=1, keep_dim=True))

x = torch.ones(4, 8, device="cuda", dtype=torch.half)
(y,) = fusion.execute([x])
torch.testing.assert_close(y, torch.full((4, 1), 4.0, device="cuda"))
print("kernels:", len(fd.explain([x]).kernels))
