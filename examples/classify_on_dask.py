"""Spreads a data set over a Dask cluster, and prints the best class of each sample.

    python examples/classify_on_dask.py MODEL SAMPLES.npy [SCHEDULER_ADDRESS]

The first axis of SAMPLES counts the samples. Without an address, it starts a cluster on this machine.
"""

import sys

import numpy as np
from distributed import Client, LocalCluster

import armnn

CHUNK = 64


def classify_chunk(network, samples):
    (name,) = network.inputs
    return [int(next(iter(network.run({name: sample[None]}).values())).argmax()) for sample in samples]


def classify(client, model, samples):
    # A network travels as its model and its options, and each worker compiles it once, for its own CPU.
    network = armnn.compile(armnn.load(model), threads=1)
    everywhere = client.scatter(network, broadcast=True, hash=False)
    chunks = (np.array(samples[start : start + CHUNK]) for start in range(0, len(samples), CHUNK))
    futures = [client.submit(classify_chunk, everywhere, chunk, pure=False) for chunk in chunks]
    return [best for chunk in client.gather(futures) for best in chunk]


def main(model, samples, address=None):
    # Threads that share a network take turns, so a worker gets one thread and each core a worker.
    with Client(address or LocalCluster(host="127.0.0.1", threads_per_worker=1, dashboard_address=None)) as client:
        print(*classify(client, model, np.load(samples, mmap_mode="r")), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
