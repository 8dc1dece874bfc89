"""Prints `tests/fixtures/torch-names.txt`: what each of PyTorch's namespaces has, for a test without Python."""

import textwrap

import torch

OWNERS = {
    "torch": torch,
    "torch.autograd": torch.autograd,
    "torch.cuda": torch.cuda,
    "Tensor": torch.Tensor,
    "UntypedStorage": torch.UntypedStorage,
}

for title, owner in OWNERS.items():
    names = [name for name in dir(owner) if not name.startswith("__")]
    public = [name for name in names if owner is torch.Tensor or (name.islower() and name[0] != "_")]
    print(textwrap.fill(f"{title} {' '.join(public)}", 110), end="\n\n")
