"""The softmax loss against shared rivals, and an optimiser that touches only the rows in a batch.

All tensors here come in groups: each of a group's queries should lie nearer to its own truth than
to any of the group's rivals. Shapes are (groups, queries or rivals, dimensions).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

Gradients = tuple[Tensor, Tensor, Tensor]

LOGIT_LIMIT = 30.0  # beyond it exp() overflows, or gives denormal numbers, which are slow


@dataclass
class Table:
    """Rows of parameters under row-wise Adagrad. The first `frozen` rows never change."""

    rows: Tensor
    squares: Tensor
    rate: float
    in_unit_ball: bool = True
    frozen: int = 0

    def take(self, ids: Tensor) -> Tensor:
        return self.rows.index_select(0, ids.flatten()).view(*ids.shape, -1)

    def descend(self, *parts: tuple[Tensor, Tensor]) -> None:
        """One step, given pairs of row ids and their gradients."""
        if self.frozen == len(self.rows):
            return
        named = [ids.flatten() for ids, _ in parts]
        ids, slots = torch.cat(named).unique(return_inverse=True)
        total = self.rows.new_zeros(len(ids), self.rows.shape[1])
        for slot, (_, gradient) in zip(slots.split([*map(len, named)]), parts, strict=True):
            total.index_add_(0, slot, gradient.reshape(len(slot), -1))
        if self.frozen:
            free = ids >= self.frozen
            ids, total = ids[free], total[free]
        squares = self.squares.index_select(0, ids) + total.norm(dim=1).square_()
        self.squares.index_copy_(0, ids, squares)
        steps = squares.add_(1e-8).rsqrt_().unsqueeze(1)
        rows = self.rows.index_select(0, ids).addcmul_(total, steps, value=-self.rate)
        if self.in_unit_ball:
            rows /= rows.norm(dim=1, keepdim=True).clamp_(min=1)
        self.rows.index_copy_(0, ids, rows)


def distances(queries: Tensor, candidates: Tensor, norm: int) -> Tensor:
    """Between all pairs. As in the authors' program, L2 is squared."""
    return torch.cdist(queries, candidates, p=norm) ** norm


def by_autograd(
    queries: Tensor, truths: Tensor, rivals: Tensor, bonus: Tensor, sharpness: float, norm: int
) -> Gradients:
    """Gradients of -ln softmax(-sharpness × distance) at the truth, over `sharpness`.

    `bonus` is added to the rivals' logits: it weighs a sample up, or rules a rival out.
    """
    inputs = [tensor.detach().requires_grad_() for tensor in (queries, truths, rivals)]
    queries, truths, rivals = inputs
    with torch.enable_grad():
        own = (queries - truths).abs().pow(norm).sum(-1, keepdim=True)
        logits = sharpness * (own - distances(queries, rivals, norm)) + bonus
        loss = torch.nn.functional.softplus(logits.logsumexp(-1)).sum() / sharpness
    for_queries, for_truths, for_rivals = torch.autograd.grad(loss, inputs)
    return for_queries, for_truths, for_rivals


def by_products(
    queries: Tensor, truths: Tensor, rivals: Tensor, bonus: Tensor, sharpness: float
) -> Gradients:
    """Half of `by_autograd` for L2, as three matrix products: -‖q - e‖² = 2q·e - ‖e‖² - ‖q‖²."""
    gaps = truths - queries
    own = queries.norm(dim=-1, keepdim=True).square_() - gaps.norm(dim=-1, keepdim=True).square_()
    offsets = bonus - sharpness * rivals.norm(dim=-1).square_().unsqueeze(1)
    odds = (offsets - sharpness * own).baddbmm_(queries, rivals.mT, alpha=2 * sharpness)
    odds.clamp_(-LOGIT_LIMIT, LOGIT_LIMIT).exp_()
    against = odds.sum(-1, keepdim=True)
    chances = odds.div_(against + 1)
    wrong = against / (against + 1)
    for_queries = (truths * -wrong).baddbmm_(chances, rivals)
    for_rivals = (rivals * -chances.sum(1).unsqueeze(-1)).baddbmm_(chances.mT, queries)
    return for_queries, gaps.mul_(wrong), for_rivals
