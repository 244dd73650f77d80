"""The Python API: plain functions by topic, which `KnowledgeGraph` offers as its methods."""

from inspect import isfunction

from urbankg.api import evidence, exchange, graph, osm, queries, report, run, sources
from urbankg.api.analyses import (
    compare,
    embeddings,
    estimate,
    interests,
    landcover,
    landuse,
    parcels,
    similarity,
    survey,
    topics,
)
from urbankg.api.handle import GraphHandle
from urbankg.files import one_command


def _each_one_command[Class: type](cls: Class) -> Class:
    """No method writes over its own inputs, and one that fails leaves earlier outputs in place."""
    for name, method in list(vars(cls).items()):
        if isfunction(method):
            setattr(cls, name, one_command()(method))
    return cls


@_each_one_command
class KnowledgeGraph(GraphHandle):
    """An urban knowledge graph, embedded in a folder or on a Neo4j server."""

    # A method that is named like its module hides the module from there on, so it comes last.
    demo = run.demo
    run = run.run
    report = report.report

    ingest = graph.ingest
    ingest_osm = osm.ingest_osm
    ingest_pois = sources.ingest_pois
    ingest_landuse = sources.ingest_landuse
    ingest_corrections = sources.ingest_corrections
    ingest_districts = sources.ingest_districts
    ingest_buildings = evidence.ingest_buildings
    ingest_transit = evidence.ingest_transit
    ingest_raster = evidence.ingest_raster
    ingest_logs = interests.ingest_logs
    ingest_tiles = interests.ingest_tiles
    categories = sources.categories
    load_categories = sources.load_categories
    regions = osm.regions

    train = landuse.train
    predict = landuse.predict
    evaluate = landuse.evaluate
    explain = landuse.explain
    survey = survey.survey
    compare = compare.compare
    estimate = estimate.estimate

    embed = embeddings.embed
    embedding = embeddings.embedding
    similar = similarity.similar
    similar_in_cities = similarity.similar_in_cities
    plot_tags = similarity.plot_tags

    classify = parcels.classify
    review_list = staticmethod(parcels.review_list)
    worklist = parcels.worklist
    compare_classifiers = parcels.compare_classifiers
    region_topics = topics.region_topics
    topics = topics.topics
    landcover_sample = landcover.landcover_sample
    score_landcover = landcover.score_landcover
    landcover = landcover.landcover
    simulate_logs = interests.simulate_logs
    interests = interests.interests

    query = queries.query
    draw = queries.draw
    info = graph.info
    drop = graph.drop
    export = exchange.export
    import_graph = exchange.import_graph
    to_networkx = exchange.to_networkx
