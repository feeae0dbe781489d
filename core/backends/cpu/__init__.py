"""CpuAcc: machine code generated for a model's exact shapes and this CPU.

rewrites/          leave only layers that have a kernel
lowering/          turns each layer into kernels over views of buffers
kernels/           each describes one loop nest, and emits it
codegen/           the thin layer over LLVM that kernels are written in, and all that differs by CPU
targets/           instruction sets, cores, and what this machine runs
execution/         compiles and caches the kernels, plans the arena, and runs them in one native call
"""
