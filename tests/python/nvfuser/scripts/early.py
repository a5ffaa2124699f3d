"""A centring of rows in the spelling of 2022 and 2023."""

import torch
from nvfuser import DataType, FusionDefinition

x = torch.testing.make_tensor((3, 1, 8), dtype=torch.float32, device="cuda:0")

with FusionDefinition() as fd:
    t0 = fd.define_tensor(symbolic_sizes=[-1, 1, -1], contiguous=[True] * 3, dtype=DataType.Float)
    t1 = fd.ops.squeeze(t0, original_shape=[3, 1, 8], dims=[1])
    t2 = fd.ops.div(fd.ops.sum(t1, axes=[1], keepdim=False), fd.define_constant(8.0))
    t3 = fd.ops.sub(t1, fd.ops.broadcast_in_dim(t2, output_shape=[3, 8], broadcast_dims=[0]))
    fd.add_output(fd.ops.reshape(t3, original_shape=[3, 8], new_shape=[3, 1, 8]))

(y,) = fd.execute([x], device=0, profile=True)
torch.testing.assert_close(y, x - x.mean(2, keepdim=True))
print("kernels:", fd.profile().segments)
