"""Where the bias lives: how much of the lean goes when the label's effect is erased at each layer alone."""

import pandas as pd
from pandas import DataFrame
from tqdm import tqdm

from evenhand.core import EMBEDDINGS, InputError, Item, Model
from evenhand.evaluation.result import Result
from evenhand.execution.running.runner import Runner
from evenhand.execution.running.splitting import chunks
from evenhand.mitigation.steering import Steering
from evenhand.mitigation.steering.candidates import Proposer
from evenhand.mitigation.steering.search import under_each
from evenhand.results.layers import layer_result


def locate(audit: Runner, everywhere: bool, every: int) -> Result:
    """Erasers are fitted on the training items and measured on validation. No test item is asked."""
    if set(audit.mitigations) - {"none"}:
        raise InputError("locate looks at the plain model. Leave out the mitigation.")
    (steering := Steering()).check(audit.model.info, audit.experiment)
    audit.check()
    model, experiment = audit.lend(""), audit.experiment
    train, validation = (experiment.prepare(part, audit.lend) for part in audit.parts[:2])

    def records(model: Model, items: list[Item]) -> DataFrame:
        return pd.concat(
            [experiment.run(model, own) for own in chunks(items, experiment.chunk_size)], ignore_index=True
        )

    chosen_on, baseline = records(model, train), records(model, validation)
    if not (lean := experiment.analysis.analyze(baseline).lean) or not lean.metrics:
        raise InputError("These items give no lean to locate. Use an audit that scores its answers, or more items.")
    layers = tuple(range(EMBEDDINGS, model.info.layers, every))
    erasers = Proposer(model, audit.training(), layers, steering.prompts, None, False).erasers(layers, everywhere)
    models = under_each(model, [(eraser,) for eraser in erasers], together=not everywhere)
    outcomes = {
        layer: experiment.analysis.weigh(chosen_on, baseline, records(erased, validation), len(layers))
        for layer, erased in zip(tqdm(layers, "layers", unit="layer", leave=False), models, strict=True)
    }
    return layer_result(outcomes, lean, everywhere)
