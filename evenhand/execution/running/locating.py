"""Where the bias lives: how much of the lean goes when the label's effect is erased at each layer alone."""

from tqdm import tqdm

from evenhand.core import EMBEDDINGS, InputError
from evenhand.evaluation.result import Result
from evenhand.execution.running.runner import Runner
from evenhand.mitigation.steering import Steering
from evenhand.mitigation.steering.candidates import Proposer
from evenhand.mitigation.steering.search import under_each
from evenhand.results.layers import layer_result


def locate(audit: Runner, everywhere: bool, every: int) -> Result:
    """Erasers are fitted on the training items and measured on validation. No test item is asked."""
    if set(audit.mitigations) - {"none"}:
        raise InputError("locate looks at the plain model. Leave out the mitigation.")
    (steering := Steering()).check(audit.model.info, audit.experiment)
    audit.ready()
    model, experiment = audit.lend(""), audit.experiment
    train, validation, _ = audit.parts
    chosen_on, baseline = audit.measure(model, train), audit.measure(model, validation)
    if not (lean := experiment.analysis.analyze(baseline).lean) or not lean.metrics:
        raise InputError("These items give no lean to locate. Use an audit that scores its answers, or more items.")
    layers = tuple(range(EMBEDDINGS, model.info.layers, every))
    erasers = Proposer(model, audit.training(), layers, steering.prompts, None, False).erasers(layers, everywhere)
    models = under_each(model, [(eraser,) for eraser in erasers], together=not everywhere)
    outcomes = {
        layer: experiment.analysis.weigh(chosen_on, baseline, audit.measure(erased, validation), len(layers))
        for layer, erased in zip(tqdm(layers, "layers", unit="layer", leave=False), models, strict=True)
    }
    return layer_result(outcomes, lean, everywhere)
