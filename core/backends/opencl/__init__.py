"""GpuAcc: OpenCL 1.2 kernels generated for a model's exact shapes.

codegen/          writes OpenCL C: loads and stores, conversions, and each elementwise layer
kernels/          one general kernel for each family of layers
plan              turns a partition into launches of those kernels over views of buffers
device, driver    what a device is like; finding one and building for it
program           gives the buffers memory, and runs a plan

Only `driver` and `program` need pyopencl.
"""
