"""CpuAcc: machine code generated for a model's exact shapes and this CPU.

rewrites/          leave only layers that have a kernel
lowering/          turns each layer into kernels over views of buffers
kernels/           each describes one loop nest, and emits it
codegen/           the thin layer over LLVM that kernels are written in, and all that differs by CPU
targets/           instruction sets, cores, and what this machine runs
image/             a compiled model as plain data: schedule, arena, weights, tables, and the native loop's code
host/              loads an Image into this process: cache, threads, and working memory for each caller
export/            writes an Image as an object file and a C header
this_machine.py    what this machine is
layout.py          what the native loop and its callers agree on
"""
