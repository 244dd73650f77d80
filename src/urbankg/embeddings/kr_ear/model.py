"""KR-EAR as an estimator on plain triples."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from sklearn.base import BaseEstimator

from urbankg.embeddings.devices import pick_device
from urbankg.embeddings.kr_ear import ranking
from urbankg.embeddings.kr_ear.initialisation import initial_parameters, random_rows
from urbankg.embeddings.kr_ear.scoring import ScoringModel, make_tables
from urbankg.embeddings.kr_ear.training import TrainingSet, run_epochs
from urbankg.embeddings.kr_ear.vocabulary import Vocabulary, as_table, check_size
from urbankg.embeddings.vectors import Vectors
from urbankg.errors import InputError
from urbankg.files import PathLike
from urbankg.options import check_positive


@dataclass(kw_only=True, eq=False, repr=False)
class KREAR(BaseEstimator):
    """Entity vectors from relations (TransE) and attributes (a classifier for each) together.

    Lin, Liu and Sun, "Knowledge Representation Learning with Entities, Attributes and
    Relations", IJCAI 2016. Triples are rows of (head, relation, tail) or (entity, attribute,
    value): lists, arrays or DataFrames. `absent` names the value that an entity has for every
    attribute that its triples leave out; without it those are unknown. With a `checkpoints`
    folder, an interrupted `fit` goes on where it stopped.

    >>> links = [("a", "near", "b"), ("b", "near", "c")]
    >>> model = KREAR(dimensions=8).fit(links, [("a", "cafes", 2)])
    >>> model.transform(["a", "c"]).shape
    (2, 8)
    """

    dimensions: int = 100
    norm: int = 2
    epochs: int = 30
    learning_rate: float = 0.3
    batch_size: int = 2048
    negatives: int = 256
    sharpness: float = 8.0
    absent: str | None = None
    seed: int = 0
    device: str = "auto"
    checkpoints: PathLike | None = None

    def fit(
        self,
        relations: Any,
        attributes: Any = None,
        *,
        after_epoch: Callable[[int], bool | None] | None = None,
    ) -> Self:
        """`after_epoch` gets each finished epoch's number, and ends training by returning True."""
        self._check()
        relations, attributes = as_table(relations), as_table(attributes)
        self.vocabulary_ = Vocabulary.of(relations, attributes, self.absent)
        check_size(self.vocabulary_, relations.height + attributes.height)
        sizes, training = self.vocabulary_.sizes(), self._training_set(relations, attributes)
        random = np.random.default_rng(self.seed)
        self._build(initial_parameters(sizes, training.relations, self.dimensions, random))
        self._train(training, after_epoch)
        return self

    def extend(self, relations: Any, attributes: Any = None) -> Self:
        """Learn the entities that are new in these triples; nothing already learnt changes.

        Triples with an unknown relation, attribute or value are left out.
        """
        self._check()
        relations, attributes = as_table(relations), as_table(attributes)
        parameters = self._parameters()
        known = {name: len(rows) for name, rows in parameters.items()}
        old = known["entities"]
        self.vocabulary_ = self.vocabulary_.with_entities_of(relations, attributes)
        training = self._training_set(relations, attributes)
        training.relations = training.relations[(training.relations[:, ::2] >= old).any(axis=1)]
        training.attributes = training.attributes[training.attributes[:, 0] >= old]
        count = len(self.vocabulary_.entities) - old
        new = random_rows(count, self.dimensions, np.random.default_rng(self.seed))
        trained = np.concatenate([training.relations[:, ::2].ravel(), training.attributes[:, 0]])
        new[~np.isin(old + np.arange(count), trained)] = 0
        self._build(parameters | {"entities": np.concatenate([parameters["entities"], new])})
        for name, table in self.scoring_.tables.items():
            table.frozen = known[name]
        self._train(training, None)
        return self

    def transform(self, entities: Any) -> np.ndarray:
        """The vectors of some entities by name; zeros for those in no triple."""
        rows = self.scoring_.entities.rows.cpu().numpy()
        names = pl.Series(entities, strict=False).cast(pl.String)
        return Vectors(self.vocabulary_.entities.to_list(), rows).of(names)

    def rank_links(self, test: Any, *, known: Any = None) -> dict[str, float]:
        """Mean rank, MRR and Hits@n of heads and tails, filtered by `test` and `known` triples."""
        test, number = _questions(test), self.vocabulary_.number_relations
        rows = self.scoring_.entities.rows, self.scoring_.relations.rows
        ranks = ranking.link_ranks(*rows, number(test), number(as_table(known)), norm=self.norm)
        return ranking.summarise(ranks, 2 * test.height)

    def rank_attributes(self, test: Any, *, known: Any = None) -> dict[str, float]:
        """The same figures for values, each ranked among those of its attribute."""
        test, number = _questions(test), self.vocabulary_.number_attributes
        ranks = ranking.attribute_ranks(self.scoring_, number(test), number(as_table(known)))
        return ranking.summarise(ranks, test.height)

    def to_bytes(self) -> bytes:
        """The fitted model as a NumPy archive, which holds no code."""
        names = {name: column.to_list() for name, column in vars(self.vocabulary_).items()}
        record = json.dumps({"settings": self._settings(), "names": names}).encode()
        arrays: dict[str, Any] = {"record": np.frombuffer(record, np.uint8), **self._parameters()}
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, *, device: str = "auto") -> Self:
        parameters = dict(np.load(io.BytesIO(data)))
        record = json.loads(parameters.pop("record").tobytes())
        model = cls(**record["settings"], device=device)
        model.vocabulary_ = Vocabulary(
            **{name: pl.Series(names, dtype=pl.String) for name, names in record["names"].items()}
        )
        model._build(parameters)
        return model

    def _check(self) -> None:
        counts = ("dimensions", "epochs", "learning_rate", "batch_size", "negatives", "sharpness")
        check_positive(**{name: getattr(self, name) for name in counts})
        if self.norm not in (1, 2):
            raise InputError(f"--norm must be 1 or 2, not {self.norm!r}.")

    def _settings(self) -> dict[str, Any]:
        """Those that shape the result."""
        return {k: v for k, v in self.get_params().items() if k not in ("device", "checkpoints")}

    def _parameters(self) -> dict[str, np.ndarray]:
        return {name: table.rows.cpu().numpy() for name, table in self.scoring_.tables.items()}

    def _build(self, parameters: dict[str, np.ndarray]) -> None:
        device = pick_device(self.device)
        self.scoring_ = ScoringModel(
            make_tables(parameters, self.learning_rate, device),
            torch.from_numpy(self.vocabulary_.first_values()).to(device),
            norm=self.norm,
            sharpness=self.sharpness,
        )

    def _training_set(self, relations: pl.DataFrame, attributes: pl.DataFrame) -> TrainingSet:
        return TrainingSet(
            self.vocabulary_.number_relations(relations),
            self.vocabulary_.number_attributes(attributes),
            None if self.absent is None else self.vocabulary_.each_attribute_with(self.absent),
            self.batch_size,
            self.negatives,
            self.seed,
        )

    def _train(
        self, training: TrainingSet, after_epoch: Callable[[int], bool | None] | None
    ) -> None:
        checkpoint = None
        if self.checkpoints is not None:
            name = training.fingerprint(self._settings(), self.scoring_.entities.rows)
            checkpoint = Path(self.checkpoints, f"kr-ear-{name}.pt")
        with torch.no_grad():
            run_epochs(
                self.scoring_, training, self.epochs, checkpoint=checkpoint, after_epoch=after_epoch
            )


def _questions(test: Any) -> pl.DataFrame:
    if (table := as_table(test)).is_empty():
        raise InputError("There are no test triples to rank.")
    return table
