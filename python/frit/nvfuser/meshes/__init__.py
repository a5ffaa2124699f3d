"""nvFuser's device meshes. The extension partitions the graph: see `Fusion::shard`.

mesh         `DeviceMesh`, and the `Sharding` of a tensor on one
annotations  `set_device_mesh`, `outer_split` and `parallelize`, which add up to a sharding
dtensors     running a definition on PyTorch's `DTensor`
"""
