"""Any of PyKEEN's models on the triples that KR-EAR reads."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import torch
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models.multimodal.base import LiteralModel
from pykeen.training import NonFiniteLossError, SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import TriplesNumericLiteralsFactory

from urbankg.embeddings.devices import pick_device
from urbankg.embeddings.holdout import hold_out
from urbankg.embeddings.kr_ear.vocabulary import Vocabulary, as_table, check_size
from urbankg.embeddings.triples import Triples
from urbankg.embeddings.vectors import DIVERGED, Embedding, Vectors, positions
from urbankg.errors import InputError
from urbankg.options import check_positive, one_of
from urbankg.progress import stage

# FixedModel is PyKEEN's mock, and CooccurrenceFilteredModel a wrapper: neither has vectors.
MODELS = {
    model.__name__: model
    for model in models.model_resolver.lookup_dict.values()
    if issubclass(model, models.ERModel)
}
_NEED_INVERSES = (models.CompGCN, models.ConvE, models.NodePiece, models.InductiveERModel)
_METRICS = {"mean_rank": "mr", "mrr": "mrr", **{f"hits@{n}": f"hits@{n}" for n in (1, 3, 10)}}

# Their advice to programmers would otherwise reach a terminal where no logging is set up.
for _library in ("pykeen", "torch_max_mem"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def model_name(given: str) -> str:
    return one_of("PyKEEN model", given, MODELS)


def embed_with_pykeen(
    name: str, triples: Triples, ids: list[str], *, evaluate: bool, **settings: Any
) -> Embedding:
    """With `evaluate`, a first model is trained without some triples and ranks them.

    The vectors come from all triples: PyKEEN's own split fails on a sparse graph.
    """
    counts = ("dimensions", "epochs", "learning_rate", "batch_size", "negatives")
    check_positive(**{option: settings[option] for option in counts})
    summary = triples.sizes()
    if evaluate:
        links, asked = hold_out(triples.relations, settings["seed"])
        if asked.height:
            trained = _Trained(name, Triples(links, triples.attributes), **settings)
            summary["links"] = trained.rank(asked)
    return Embedding(
        Vectors(ids, _Trained(name, triples, **settings).vectors().of(ids)), summary=summary
    )


class _Trained:
    def __init__(
        self,
        name: str,
        triples: Triples,
        *,
        dimensions: int,
        epochs: int,
        learning_rate: float,
        batch_size: int,
        negatives: int,
        device: str,
        seed: int,
    ) -> None:
        kind, target, table = MODELS[name], pick_device(device), triples.plain()
        self.names = Vocabulary.of(table, as_table(None), None)
        check_size(self.names, table.height)
        self.factory = _factory(kind, self.names, table, triples.attributes)
        inductive = issubclass(kind, models.InductiveERModel)
        self.mode: Any = "training" if inductive else None
        extras: dict[str, Any] = {"inference_factory": self.factory} if inductive else {}
        if kind is models.CP:
            extras["rank"] = 1  # PyKEEN gives each rank `dimensions` components of its own
        with _explained(name, dimensions):
            self.model = kind(
                triples_factory=self.factory, embedding_dim=dimensions, random_seed=seed, **extras
            ).to(target)
        loop = SLCWATrainingLoop(
            model=self.model,
            triples_factory=self.factory,
            optimizer="adam",
            optimizer_kwargs={"lr": learning_rate},
            negative_sampler_kwargs={"num_negs_per_pos": negatives},
            automatic_memory_optimization=False,
            mode=self.mode,
        )
        with stage(f"Training {name}", epochs) as advance, _explained(name, dimensions):
            loop.train(
                self.factory,
                num_epochs=epochs,
                # Batch normalisation drops an incomplete batch, which must not be the only one.
                batch_size=min(batch_size, table.height),
                use_tqdm=False,
                pin_memory=target.type == "cuda",
                callbacks=_Progress(advance),
            )
        self.model.eval()

    def vectors(self) -> Vectors:
        """Each entity's representations as a head; a complex number gives two columns."""
        representations = self.model.entity_representations
        with torch.no_grad():
            parts = [representations[index]() for index in self.model.interaction.head_indices]
        real = [torch.view_as_real(part) if part.is_complex() else part for part in parts]
        matrix = torch.cat([part.reshape(len(part), -1) for part in real], dim=1)
        return Vectors(self.names.entities.to_list(), matrix.detach().cpu().numpy())

    def rank(self, asked: pl.DataFrame) -> dict[str, float]:
        results = RankBasedEvaluator(mode=self.mode).evaluate(
            self.model,
            torch.from_numpy(self.names.number_relations(asked)).long(),
            batch_size=32,
            use_tqdm=False,
            additional_filter_triples=[self.factory.mapped_triples],
        )
        figures = {name: results.get_metric(metric) for name, metric in _METRICS.items()}
        return {"questions": 2 * asked.height, **figures}


@contextmanager
def _explained(name: str, dimensions: int) -> Iterator[None]:
    """Models have needs of their own, such as ConvE's for dimensions that form a picture."""
    try:
        # PyKEEN's own use of torch raises warnings, which no user can act on.
        with warnings.catch_warnings(action="ignore"):
            yield
    except NonFiniteLossError as error:
        raise InputError(DIVERGED) from error
    except (AssertionError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"PyKEEN cannot train {name} with {dimensions} dimensions on these triples ({error}). "
            "Try other --dimensions or another model."
        ) from error


def _factory(
    kind: type, names: Vocabulary, table: pl.DataFrame, attributes: pl.DataFrame
) -> TriplesNumericLiteralsFactory:
    """Models with literals also get the logarithm of each count, taken at its bin's start."""
    counted = attributes if issubclass(kind, LiteralModel) else attributes.clear()
    words = counted["relation"].unique().sort()
    literals = np.zeros((len(names.entities), max(len(words), 1)), np.float32)
    literals[positions(counted["head"], names.entities), positions(counted["relation"], words)] = (
        counted["tail"].str.extract(r"(\d+)").cast(pl.Float32).log1p().to_numpy()
    )
    return TriplesNumericLiteralsFactory(
        mapped_triples=torch.from_numpy(names.number_relations(table)).long(),
        entity_to_id=_numbered(names.entities),
        relation_to_id=_numbered(names.relations),
        create_inverse_triples=issubclass(kind, _NEED_INVERSES),
        numeric_literals=literals,
        literals_to_id=_numbered(words),
    )


def _numbered(names: pl.Series) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


class _Progress(TrainingCallback):
    def __init__(self, advance: Callable[[float], None]) -> None:
        super().__init__()
        self.advance = advance

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        self.advance(1)
