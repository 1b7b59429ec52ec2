"""Saving torch tensors. Their pickle would cut a tensor off from the views of its storage."""

import sys
from typing import Any

from seshat_jupyter.data.snapshots.containers import extras
from seshat_jupyter.data.snapshots.identity import branches
from seshat_jupyter.data.snapshots.state import TOO_LARGE, Sealed, State


def _gradient(tensor: Any) -> Any:
    return tensor.grad if tensor.is_leaf or tensor.retains_grad else None


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device, tensor.requires_grad, id(_gradient(tensor))


def _bytes(tensor: Any) -> Any:
    """Bytes are equal where NaNs are not."""
    flat = tensor.detach().resolve_conj().resolve_neg().contiguous().reshape(-1)
    return flat.as_strided(flat.shape, (1,)).view(sys.modules["torch"].uint8)


def _same_data(first: Any, second: Any) -> bool:
    if first.is_meta:
        return True
    if first.layout != sys.modules["torch"].strided:
        first, second = (tensor.detach().to_sparse_coo().coalesce() for tensor in (first, second))
        return first.indices().equal(second.indices()) and _same_data(
            first.values(), second.values()
        )
    return bool(_bytes(first).equal(_bytes(second)))


class TensorState(State):
    def __init__(self, target: Any) -> None:
        self.target = target
        self.layout, self.storage = _layout(target), target.data
        self.saved = target.detach().to("cpu", copy=True) if target.is_cuda else target.data.clone()
        self.gradient = _gradient(target)
        self.children = self.parts = branches([self.gradient, *extras(target)])

    @classmethod
    def cost(cls, target: Any) -> int:
        is_dense = target.layout == sys.modules["torch"].strided and not target.is_meta
        return int(target.nbytes) if is_dense else 0

    @classmethod
    def glance(cls, target: Any) -> State:
        # torch counts the writes to a tensor, except those through `.data` or numpy.
        return Sealed(target, TOO_LARGE, probe=lambda live: [live._version, str(_layout(live))])

    def unchanged(self) -> bool:
        target = self.target
        return _layout(target) == self.layout and _same_data(
            self.saved, target.to(self.saved.device)
        )

    def restore(self) -> None:
        target = self.target
        if self.unchanged():
            return
        with sys.modules["torch"].inference_mode(target.is_inference()):
            if not _same_data(self.saved, self.storage.to(self.saved.device)):
                self.storage.copy_(self.saved)
            target.data = self.storage
        if target.is_leaf:
            target.requires_grad_(self.layout[3])
            target.grad = self.gradient

    def copies(self) -> list[Any]:
        return [self.saved, self.storage]
