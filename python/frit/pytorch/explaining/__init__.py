"""The parts of `frit.explain`, which `frit.pytorch.reporting` puts together.

options        the function and the options behind what `torch.compile` returned
graph_breaks   where Dynamo stopped, and why
timing         the time of each kernel and each of PyTorch's operators
steps          kernels and operators as the steps of one report
recorder       the backend that fills in the report
"""
