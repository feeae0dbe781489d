"""From pictures, sounds and files to a model's inputs, and from its outputs to classes, boxes and masks.

It uses the public interface of `armnn` alone, and never prints.
"""
