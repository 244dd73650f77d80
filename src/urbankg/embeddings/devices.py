"""Choosing where torch computes."""

import torch

from urbankg.errors import InputError


def pick_device(name: str) -> torch.device:
    """The device of that name; "auto" is a CUDA GPU when there is one, and else the CPU."""
    name = name.lower()
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu"]
    if torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    if name not in present:
        raise InputError(
            f"torch finds no device {name!r} here. Give --device auto or {' or '.join(present)}."
        )
    return torch.device(name)
