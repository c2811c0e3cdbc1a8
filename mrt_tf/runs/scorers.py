"""Learning and loading what ranks a stage's candidates."""

import gc

import numpy as np

from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.evaluator import Evaluator
from mrt_tf.models import NextItemModel
from mrt_tf.ranking.examples import make_examples, questions
from mrt_tf.ranking.memory import STRENGTHS, TransitionMemory
from mrt_tf.ranking.ranked import RankedScorer
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.ranking.sources.trends import recent_shares
from mrt_tf.runs import migrations
from mrt_tf.runs.arrays import read_arrays
from mrt_tf.runs.run import Run
from mrt_tf.runs.weights import load_model

#: A ranker learns only from at least so many held-out events.
MIN_EVENTS = 200
# It learns from a sample of the cases, which is smaller where each costs many scores.
_MIN_CASES, _MAX_CASES, _MAX_SCORES = 2_000, 12_000, 2 * 10**9

_PARTS = {"pretrain": Part.TRAIN, "finetune": Part.TRAIN, "refit": Part.VALID}

Arrays = dict[str, np.ndarray]


def learn_ranking(run: Run, stage: str, model: NextItemModel, fresh: np.ndarray | None) -> Arrays:
    """Returns what to store, as the group "ranking", beside a stage of the first training.

    A ranker must learn from events that its network and tables have not seen. Fine-tuning has the
    validation events. The final stage has its `fresh` ones, as the stage before it saw them.
    """
    if stage == "pretrain":
        return {}
    gc.collect()  # Earlier scorers and their graphs hold each other, and gigabytes.
    if stage == "finetune":
        if run.config.ranker:
            held_out = run.split.parts == Part.VALID
            scorer = _ranked_scorer(run, stage, model)
            return _fit_ranker(run, stage, scorer, run.split.sequences, held_out)
        return _choose_strength(run, stage, model) if run.config.transition_memory else {}
    earlier = run.finished_stages()[-1]
    if stage == "refit" or fresh is None or not run.config.ranker:
        return _stored(run, earlier)  # A refit's fresh events have taught the ranker already.
    return refresh_ranking(run, earlier, load_scorer(run, earlier), run.corpus.sequences, fresh)


def refresh_ranking(
    run: Run, stage: str, scorer: Scorer, sequences: Sequences, fresh: np.ndarray
) -> Arrays:
    """Returns a stage's ranking, once its `scorer` has learned to rank some `fresh` events too."""
    learned = _fit_ranker(run, stage, scorer, sequences, fresh) if run.config.ranker else {}
    return learned or _stored(run, stage)


def load_scorer(run: Run, stage: str) -> Scorer:
    """The network of a finished stage, with the sources and the ranker that go with it."""
    model, stored = load_model(run, stage), _stored(run, stage)
    if "features" not in stored:
        return _plain_scorer(run, stage, model, float(stored.get("strength", STRENGTHS[0])))
    scorer = _ranked_scorer(run, stage, model)
    scorer.ranker.restore(stored)
    return scorer


def _stored(run: Run, stage: str) -> Arrays:
    strength = migrations.memory_strength(run.weights(stage))
    if strength is None:
        return read_arrays(run.weights(stage), "ranking")
    return {"strength": np.array(strength)}


def _learned(run: Run, stage: str) -> Sequences:
    """The events that a stage's network and tables have seen."""
    return run.split.through(_PARTS[stage]) if stage in _PARTS else run.corpus_of(stage).sequences


def _known(run: Run, stage: str, learned: Sequences) -> np.ndarray:
    """Marks the items that a stage may read and offer."""
    corpus = run.corpus_of(stage)
    # Leaving one out, as the papers do, ranks among all the items of the log.
    known = (learned if run.split.by_date else corpus.sequences).counts() > 0
    if run.config.use_titles and corpus.catalog is not None:
        known[1:] |= corpus.catalog.index.get_indexer(learned.item_ids) >= 0
    return known


def _plain_scorer(run: Run, stage: str, model: NextItemModel, strength: float) -> Scorer:
    """It also stands in for a ranker that has had too few events to learn from."""
    config, learned = run.config, _learned(run, stage)
    remembers = config.transition_memory or config.ranker
    memory = TransitionMemory(learned, strength) if remembers else None
    popular = recent_shares(learned) if config.ranker else None
    return Scorer(model, _known(run, stage, learned), memory, popular)


def _ranked_scorer(run: Run, stage: str, model: NextItemModel) -> RankedScorer:
    learned = _learned(run, stage)
    known = _known(run, stage, learned)
    scorer = RankedScorer(model, known, run.corpus_of(stage), run.config.use_titles)
    scorer.adapt(learned)
    return scorer


def _fit_ranker(
    run: Run, stage: str, scorer: Scorer, sequences: Sequences, held_out: np.ndarray
) -> Arrays:
    """Teaches the scorer's ranker, or a new one, some unseen events. Too few give nothing."""
    if held_out.sum() < MIN_EVENTS:
        return {}
    if not isinstance(scorer, RankedScorer):
        scorer = _ranked_scorer(run, stage, scorer.model)
    rng = np.random.default_rng(run.config.seed)
    limit = int(np.clip(_MAX_SCORES // scorer.size, _MIN_CASES, _MAX_CASES))
    cases = questions(sequences, held_out, run.split.baskets, limit, rng)
    examples = make_examples(scorer, cases, run.config.exclude_seen, rng)
    if np.count_nonzero(examples.labels > 0) < MIN_EVENTS:
        return {}  # The rest were for items that could not be offered.
    scorer.ranker.fit(examples, rng)
    return scorer.ranker.arrays()


def _choose_strength(run: Run, stage: str, model: NextItemModel) -> Arrays:
    cases = run.split.cases(Part.VALID).sample(_MAX_CASES, run.config.seed)
    if not len(cases):
        return {}
    scorer, evaluator = _plain_scorer(run, stage, model, STRENGTHS[0]), Evaluator(cases)

    def gain(strength: float) -> float:
        assert scorer.memory is not None
        scorer.memory.strength.assign(strength)
        return evaluator.score(scorer, run.config.exclude_seen).mean()

    return {"strength": np.array(max(STRENGTHS, key=gain))}
