"""The softmax loss against shared rivals, and an optimiser that touches only a batch's rows."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

LOGIT_LIMIT = 30.0  # beyond it exp() overflows, or gives denormal numbers, which are slow


class Contest(NamedTuple):
    """Groups of queries, each of which should lie nearer to its truth than to the group's rivals.

    Shapes are (groups, queries or rivals, dimensions). `bonus` is added to the rivals' logits: it
    weighs a sample up, or rules a rival out. `shifts` lead from one more rival to each query.
    """

    queries: Tensor
    truths: Tensor
    rivals: Tensor
    bonus: Tensor
    shifts: Tensor | None = None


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
        squares = self.squares.index_select(0, ids) + _squares(total).squeeze(1)
        self.squares.index_copy_(0, ids, squares)
        steps = squares.add_(1e-8).rsqrt_().unsqueeze(1)
        rows = self.rows.index_select(0, ids).addcmul_(total, steps, value=-self.rate)
        if self.in_unit_ball:
            rows *= _squares(rows).clamp_(min=1).rsqrt_()
        self.rows.index_copy_(0, ids, rows)


def distances(queries: Tensor, candidates: Tensor, norm: int) -> Tensor:
    """Between all pairs. As in the authors' program, L2 is squared."""
    return torch.cdist(queries, candidates, p=norm) ** norm


def by_autograd(contest: Contest, sharpness: float, norm: int) -> list[Tensor]:
    """Gradients of -ln softmax(-sharpness × distance) at the truth, over `sharpness`.

    They are for the queries, the truths, the rivals, and the shifts if there are any.
    """
    given = contest.queries, contest.truths, contest.rivals, contest.shifts
    inputs = [tensor.detach().requires_grad_() for tensor in given if tensor is not None]
    queries, truths, rivals, *shifts = inputs
    with torch.enable_grad():
        own, *near = (gap.abs().pow(norm).sum(-1, True) for gap in [queries - truths, *shifts])
        sampled = sharpness * (own - distances(queries, rivals, norm)) + contest.bonus
        logits = torch.cat([sampled, *(sharpness * (own - other) for other in near)], -1)
        loss = torch.nn.functional.softplus(logits.logsumexp(-1)).sum() / sharpness
    return list(torch.autograd.grad(loss, inputs))


def by_products(contest: Contest, sharpness: float) -> list[Tensor]:
    """Half of `by_autograd` for L2, as three matrix products: -‖q - e‖² = 2q·e - ‖e‖² - ‖q‖²."""
    queries, truths, rivals, bonus, shifts = contest
    gaps = truths - queries
    own = _squares(gaps)
    offsets = bonus - sharpness * _squares(rivals).mT
    odds = offsets + sharpness * (own - _squares(queries))
    odds = _exp(odds.baddbmm_(queries, rivals.mT, alpha=2 * sharpness))
    near = torch.zeros_like(own) if shifts is None else _exp(sharpness * (own - _squares(shifts)))
    sampled = odds.sum(-1, keepdim=True)
    total = sampled + near + 1
    chances, sampled, near = odds.div_(total), sampled / total, near / total
    for_queries = (truths * -sampled).baddbmm_(chances, rivals).addcmul_(gaps, -near)
    for_rivals = (rivals * -chances.sum(1).unsqueeze(-1)).baddbmm_(chances.mT, queries)
    gradients = [for_queries, gaps.mul_(sampled + near), for_rivals]
    return gradients if shifts is None else [*gradients, shifts * -near]


def _squares(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=-1, keepdim=True).square_()


def _exp(logits: Tensor) -> Tensor:
    return logits.clamp_(-LOGIT_LIMIT, LOGIT_LIMIT).exp_()
