"""Tensors that say they are on a GPU, and keep its rules, while the CPU does the work."""

import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

CPU = torch.device("cpu")
Tensor, attention = torch.Tensor, torch.nn.functional.scaled_dot_product_attention


def tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class PretendDevices(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.places = WeakIdKeyDictionary()

    def put(self, values, device):
        for tensor in tensors(values):
            self.places[tensor] = torch.device(device)
        return values

    def place(self, tensor):
        return self.places.get(tensor, CPU)

    def _moved(self, tensor, *given, **named):
        device, dtype = self.place(tensor), tensor.dtype
        for value in (*given, *named.values()):
            if isinstance(value, Tensor):
                device, dtype = self.place(value), value.dtype
            elif isinstance(value, str | torch.device):
                device = torch.device(value)
            elif isinstance(value, torch.dtype):
                dtype = value
        return (tensor if device == self.place(tensor) else tensor.clone()).to(dtype), device

    def _common(self, func, given, named):
        if func in {Tensor.__getitem__, Tensor.__setitem__}:
            # Indices may be on the CPU.
            own = [given[0], *(index for index in tensors(given[1]) if self.place(index) != CPU), *tensors(given[2:])]
        else:
            own = tensors((given, named))
        places = {self.place(tensor) for tensor in own if tensor.ndim or self.place(tensor) != CPU}
        if len(places) > 1 and func is not Tensor.copy_:
            raise RuntimeError(f"{func.__name__} got tensors on {places}")
        return next(iter(places), CPU)

    def __torch_function__(self, func, types, given=(), named=None):
        named, attribute = dict(named or {}), getattr(getattr(func, "__self__", None), "__name__", "")
        if attribute in {"device", "is_cpu"}:
            return self.place(given[0]) if attribute == "device" else self.place(given[0]) == CPU
        if func in {Tensor.numpy, Tensor.__array__} and self.place(given[0]) != CPU:
            raise TypeError(f"A tensor on {self.place(given[0])} cannot become an array")
        if func is attention and named.get("enable_gqa") and tensors((given[3:], named)):
            assert self.place(given[0]) == CPU, "a mask with shared keys takes CUDA's slowest and largest kernel"
        if func in {Tensor.to, Tensor.cpu}:
            made, device = self._moved(*given, *["cpu"] * (func is Tensor.cpu), **named)
        elif func is torch.autograd.grad:
            return func(*given, **named)
        else:
            device = torch.device(named.pop("device", None) or self._common(func, given, named))
            made = func(*given, **named)
        if device.type == "mps" and any(own.dtype == torch.float64 for own in tensors(made)):
            raise TypeError("MPS has no float64")
        return self.put(made, device)


class CudaAttention(TorchFunctionMode):
    """On the meta device, attention takes the memory that CUDA's kernels would, and results come back as zeros."""

    def __torch_function__(self, func, types, given=(), named=None):
        named = named or {}
        if func is attention and not (named.get("enable_gqa") and tensors((given[3:], named))):
            return torch.empty_like(given[0])
        if func is Tensor.cpu and given[0].is_meta:
            return torch.zeros(given[0].shape, dtype=given[0].dtype)
        return func(*given, **named)


class MetaMemory(TorchDispatchMode):
    """The most bytes that new tensors on the meta device hold at once."""

    def __init__(self):
        super().__init__()
        self.live, self.peak = {}, 0

    def __torch_dispatch__(self, func, types, given=(), named=None):
        made = func(*given, **(named or {}))
        old = {id(tensor.untyped_storage()) for tensor in tensors((given, named))}
        for storage in (tensor.untyped_storage() for tensor in tensors(made) if tensor.is_meta):
            if id(storage) not in old and id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage))
        self.peak = max(self.peak, sum(self.live.values()))
        return made
