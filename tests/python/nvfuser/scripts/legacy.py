"""A scaled transposition in the spelling of nvfuser: a subclass, scalars and vectors."""

import torch
from nvfuser import DataType, FusionDefinition
from nvfuser.pytorch_utils import torch_dtype_to_nvfuser_dtype

x = torch.arange(24, dtype=torch.float16).cuda().reshape(4, 6)


class Scaled(FusionDefinition):
    def definition(self):
        t0 = self.from_pytorch(x)
        s1 = self.define_scalar(None, dtype=DataType.Double)
        v2 = self.define_vector([t0.size(0), self.define_scalar(2), 3], dtype=DataType.Int)
        t3 = self.ops.permute(self.ops.reshape(t0 * s1, new_shape=v2), dims=[2, 0, 1])
        self.add_output(self.ops.cast(t3, torch_dtype_to_nvfuser_dtype(x.dtype)), [2, 1, 0])


fd = Scaled()
(y,) = fd.execute([x, 2.0], device=torch.device("cuda", 0), profile=True)
torch.testing.assert_close(y, (x * 2).reshape(4, 2, 3).permute(2, 0, 1).to("cuda:0"))
assert fd.last_cuda_code()
print("kernels:", fd.profile().segments)
