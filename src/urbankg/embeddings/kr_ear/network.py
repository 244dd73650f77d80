"""KR-EAR's parameters, and one step of learning from a batch of numbered triples."""

import math

import numpy as np
import torch
from torch import Tensor

from urbankg.embeddings.kr_ear.gradients import Gradients, Table, by_autograd, by_products

START_LENGTH = 0.1
TRANSFORM_RATE = 1.0  # of the learning rate
RELATION_RATE = 1.0
ATTRIBUTE_WEIGHT = 1.0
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
        """`triples` is (groups, size, 3). Even groups are asked for tails and odd ones for heads."""
        head, relation, tail = triples.unbind(-1)
        backwards = (torch.arange(len(triples), device=self.device) % 2 == 1).unsqueeze(1)
        given, asked = torch.where(backwards, tail, head), torch.where(backwards, head, tail)
        sign = 1.0 - 2.0 * backwards.unsqueeze(-1)
        queries = self.entities.take(given).addcmul_(self.relations.take(relation), sign)
        # Each sampled rival stands for its share of all entities.
        bonus = queries.new_tensor(math.log(len(self.entities.rows) / rivals.shape[1]))
        for_queries, for_truths, for_rivals = self._gradients(
            queries, self.entities.take(asked), self.entities.take(rivals), bonus
        )
        self.entities.descend((given, for_queries), (asked, for_truths), (rivals, for_rivals))
        self.relations.descend((relation, for_queries.mul_(sign)))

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
        for_queries, for_truths, for_rivals = self._gradients(
            queries, self.values.take(value), self.values.take(rivals), bonus
        )
        inner = for_queries.mul_(queries.square_().neg_().add_(1))
        self.entities.descend((entity, (inner @ weights.mT).mul_(ATTRIBUTE_WEIGHT)))
        self.weights.descend((attribute, entities.mT @ inner))
        self.biases.descend((attribute, inner.sum(1)))
        self.values.descend((value, for_truths), (rivals, for_rivals))

    def expected_values(self, entities: Tensor, attribute: Tensor) -> tuple[Tensor, Tensor]:
        """tanh(e·Wₐ + bₐ) and Wₐ, for one attribute in each group of entity vectors."""
        weights = self.weights.take(attribute).view(-1, self.dimensions, self.dimensions)
        return self.biases.take(attribute).unsqueeze(1).baddbmm(entities, weights).tanh_(), weights

    def _gradients(
        self, queries: Tensor, truths: Tensor, rivals: Tensor, bonus: Tensor
    ) -> Gradients:
        if self.norm == 2:
            return by_products(queries, truths, rivals, bonus, self.sharpness)
        return by_autograd(queries, truths, rivals, bonus, self.sharpness, self.norm)


def random_rows(count: int, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """Short vectors, drawn on the CPU so that every device starts alike."""
    rows = random.random((count, dimensions), dtype=np.float32)
    rows -= 0.5
    rows *= START_LENGTH * math.sqrt(12 / dimensions)
    return rows


def first_parameters(
    sizes: dict[str, int], dimensions: int, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each Wₐ starts as the identity, as in the authors' program."""
    identity = np.eye(dimensions, dtype=np.float32).ravel()
    return {
        "entities": random_rows(sizes["entities"], dimensions, random),
        "relations": random_rows(sizes["relations"], dimensions, random),
        "values": random_rows(sizes["values"], dimensions, random),
        "weights": np.tile(identity, (sizes["attributes"], 1)),
        "biases": np.zeros((sizes["attributes"], dimensions), np.float32),
    }


def make_tables(
    parameters: dict[str, np.ndarray], rate: float, device: torch.device
) -> dict[str, Table]:
    return {
        name: Table(
            torch.from_numpy(rows).to(device),
            torch.zeros(len(rows), device=device),
            rate * {"weights": TRANSFORM_RATE, "relations": RELATION_RATE}.get(name, 1),
            in_unit_ball=name not in ("weights", "biases"),
        )
        for name, rows in parameters.items()
    }
