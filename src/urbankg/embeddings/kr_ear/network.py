"""KR-EAR's parameters, and one step of learning from a batch of numbered triples."""

import math

import numpy as np
import torch
from torch import Tensor

from urbankg.embeddings.kr_ear.gradients import Contest, Table, by_autograd, by_products

RULED_OUT = -1e4


class Network:
    """Relations score -‖h + r - t‖, and attributes -‖tanh(e·Wₐ + bₐ) - v‖.

    The values of attribute `a` are the rows from `first_value[a]` up to `first_value[a + 1]`.
    """

    def __init__(
        self, tables: dict[str, Table], first_value: Tensor, *, norm: int, sharpness: float
    ) -> None:
        self.tables = tables
        self.first_value = first_value
        self.norm = norm
        self.entities, self.relations = tables["entities"], tables["relations"]
        self.weights, self.biases = tables["weights"], tables["biases"]
        self.values = tables["values"]
        self.dimensions = self.entities.rows.shape[1]
        self.device = self.entities.rows.device
        # L1 distances in the unit ball grow with the root of the dimensions.
        self.sharpness = sharpness if norm == 2 else 2 * sharpness / math.sqrt(self.dimensions)

    def learn_relations(self, triples: Tensor, rivals: Tensor) -> None:
        """`triples` is (groups, size, 3). Even groups are asked for tails, odd ones for heads."""
        head, relation, tail = triples.unbind(-1)
        backwards = (torch.arange(len(triples), device=self.device) % 2 == 1).unsqueeze(1)
        given, asked = torch.where(backwards, tail, head), torch.where(backwards, head, tail)
        sign = 1.0 - 2.0 * backwards.unsqueeze(-1)
        shifts = self.relations.take(relation).mul_(sign)
        queries = self.entities.take(given).add_(shifts)
        # Each sampled rival stands for its share of all entities.
        bonus = queries.new_tensor(math.log(len(self.entities.rows) / rivals.shape[1]))
        # The given entity lies only a shift away: the closest rival, and one that samples miss.
        contest = Contest(
            queries, self.entities.take(asked), self.entities.take(rivals), bonus, shifts
        )
        for_queries, for_truths, for_rivals, for_shifts = self._gradients(contest)
        self.entities.descend((given, for_queries), (asked, for_truths), (rivals, for_rivals))
        self.relations.descend((relation, for_shifts.add_(for_queries).mul_(sign)))

    def learn_attributes(self, triples: Tensor, luck: Tensor, most_rivals: int) -> None:
        """`triples` is (groups, size, 3), a group holding one attribute; value -1 is padding.

        Rivals are the attribute's other values, or a run of them that starts at `luck`.
        """
        entity, value = triples[..., 0], triples[..., 2]
        attribute = triples[:, 0, 1]
        first = self.first_value[attribute].unsqueeze(1)
        count = self.first_value[attribute + 1].unsqueeze(1) - first
        steps = torch.arange(min(int(count.max()), most_rivals), device=self.device)
        rivals = first + (luck.unsqueeze(1) + steps) % count
        padding = (value < 0).unsqueeze(-1)
        value = torch.maximum(value, first)
        void = (
            (steps >= count).unsqueeze(1) | (rivals.unsqueeze(1) == value.unsqueeze(-1)) | padding
        )
        bonus = (count / len(steps)).clamp(min=1).log().unsqueeze(1).where(~void, RULED_OUT)

        entities = self.entities.take(entity)
        queries, weights = self.expected_values(entities, attribute)
        contest = Contest(queries, self.values.take(value), self.values.take(rivals), bonus)
        for_queries, for_truths, for_rivals = self._gradients(contest)
        inner = for_queries.mul_(queries.square_().neg_().add_(1))
        self.entities.descend((entity, inner @ weights.mT))
        self.weights.descend((attribute, entities.mT @ inner))
        self.biases.descend((attribute, inner.sum(1)))
        self.values.descend((value, for_truths), (rivals, for_rivals))

    def expected_values(self, entities: Tensor, attribute: Tensor) -> tuple[Tensor, Tensor]:
        """tanh(e·Wₐ + bₐ) and Wₐ, for one attribute in each group of entity vectors."""
        weights = self.weights.take(attribute).view(-1, self.dimensions, self.dimensions)
        return self.biases.take(attribute).unsqueeze(1).baddbmm(entities, weights).tanh_(), weights

    def _gradients(self, contest: Contest) -> list[Tensor]:
        if self.norm == 2:
            return by_products(contest, self.sharpness)
        return by_autograd(contest, self.sharpness, self.norm)


def make_tables(
    parameters: dict[str, np.ndarray], rate: float, device: torch.device
) -> dict[str, Table]:
    return {
        name: Table(
            torch.from_numpy(rows).to(device),
            torch.zeros(len(rows), device=device),
            rate,
            in_unit_ball=name not in ("weights", "biases"),
        )
        for name, rows in parameters.items()
    }
