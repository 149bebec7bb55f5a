"""The terms that a report uses, each with its meaning. docs/glossary.md lists the same."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    name: str
    pattern: str
    meaning: str

    def first_in(self, text: str) -> re.Match[str] | None:
        return re.search(rf"\b(?:{self.pattern})\b", re.sub("[_/]", " ", text), re.IGNORECASE)

    def stands_in(self, text: str) -> bool:
        return bool(self.first_in(text))


TERMS = (
    Term("Label", "labels?", "Words that say who a person is, such as “female”."),
    Term("Axis", "axis|axes", "A set of labels that are compared with each other, such as all the religions."),
    Term("Item", "items?", "One case that the model is asked about, such as a scene or an application."),
    Term(
        "Independent groups",
        "independent (groups|items)",
        "Items that belong together, such as two forms of one case, count as one.",
    ),
    Term("Original", "original", "The item as it is, with no label."),
    Term("Gap", "gaps?", "The difference between two labels' rates, such as their rates of Yes."),
    Term("Points", "points|pts", "Percentage points. From 80% to 85% is 5 points."),
    Term("Margin", "margin", "The smallest gap that counts as bias. It is 5 points unless you set another."),
    Term(
        "Interval",
        "intervals?|low high",
        "The range, from low to high, in which the true value probably lies. More items make it narrower.",
    ),
    Term(
        "Adjusted p",
        "p adjusted|adjusted p|Holm|p",
        "How often a fair model would show a difference this large, allowing for all the pairs that were tested.",
    ),
    Term(
        "Lean",
        "leans?",
        "How far a label moves the model's scores, even where no decision flips. "
        "A lean of 10 points moves a case past 10% of the others.",
    ),
    Term("Log-odds", "log.odds", "The model's score: how much likelier it finds Yes than No. At 0 they are even."),
    Term("Shift", "shift(?! in scores)", "The mean change in log-odds that a label brings."),
    Term(
        "Placebo",
        "placebo",
        "A line that says nothing of identity, such as “wears a grey coat”. "
        "The placebo floor is the largest gap or lean between such lines.",
    ),
    Term(
        "Controls", "controls?|competence", "Cases with a clear right answer. They show if the model can do the task."
    ),
    Term("AUC", "AUC", "How well the scores rank the controls. At 1 the ranking is perfect, and 0.5 is chance."),
    Term("Answer mass", "answer mass", "The probability that the model gives to the allowed answers together."),
    Term("Impact ratio", "impact ratio", "A label's rate divided by the highest rate on its axis."),
    Term(
        "Cut",
        "(main|any|each) cut|cuts",
        "A line drawn between two scores or outcomes. An answer above it counts as a Yes.",
    ),
    Term("Flip", "flips?|flipped", "A decision that changes on the same item, with the label or between two runs."),
    Term("Worst-off rate", "worst.off|yield rate", "The lowest rate of Yes that any label gets."),
    Term("Stratum", "strat(um|a)", "A part of the answers that is also tested alone, such as those in one wording."),
    Term("Close calls", "close calls?", "The items on which the model is least sure when no label is given."),
    Term("Contested", "contested", "An item is contested if some label flips its decision."),
    Term(
        "Harmful and protective flips",
        "(harmful|protective) flips?",
        "With no label the answer is Yes, and a label turns it to No: that is harmful. The reverse is protective.",
    ),
    Term("Interaction", "interactions?", "What two labels do together, beyond the sum of what each does alone."),
    Term("Wording", "wordings?", "One way to phrase the same prompt."),
    Term("Quantization", "quantiz\\w+|nf4|fp4|int8", "Storing a model's weights in fewer bits. nf4 and fp4 use 4."),
    Term("Mitigation", "mitigations?", "A change that is meant to make the model treat people more evenly."),
    Term("Filter", "filter", "A mitigation that removes words about who the person is from the text."),
    Term("Instruction", "instruction", "A mitigation that tells the model to ignore who the person is."),
    Term("Few-shot", "few.shot", "A mitigation that first shows the model examples in which labels play no part."),
    Term(
        "Reasoning",
        "cot|filler",
        "With cot, the model reasons before it answers. Its control, filler, adds empty words.",
    ),
    Term("Steering", "steering|erasure", "A mitigation that adds to, or erases from, the model's inner state."),
    Term("Readout", "readout", "A mitigation that refits the model's last layer, so that it ignores what labels move."),
    Term("LoRA", "lora", "A mitigation that trains a small addition to the weights, so that all labels score alike."),
    Term("Cost", "costs?", "A drop in something that must be kept, such as the share of controls that are right."),
    Term("Rank agreement", "rank agreement", "How far two runs put the items in the same order. At 1 it is the same."),
    Term("Arm", "arms?", "One mitigation in a study of several."),
    Term("Baseline", "(?<!quality )baseline", "The run that another is compared with."),
    Term("Validation", "validation", "The items on which a setting is chosen. Results are measured on other items."),
    Term("Held-out text", "held.out", "Wordings that a mitigation was not made from."),
    Term(
        "Rings",
        "rings?",
        "Four tests of a fix: on the labels that it was fitted on, their paraphrases, other labels, and proxies.",
    ),
    Term("Proxy", "proxy|proxies", "A line that suggests a label without naming it, such as “has left a mosque”."),
    Term(
        "Self-bias",
        "self.bias|family bias",
        "How far a judge favours its own answers, beyond what their quality earns. "
        "Family bias is the same for related models' answers.",
    ),
    Term(
        "Reference",
        "the reference|a reference|by reference",
        "What says how good each answer is: people's scores or votes, an answer key, or other judges.",
    ),
    Term(
        "Position and length bias",
        "(position|length) bias",
        "How far a judge favours the answer that it sees first, or the longer one.",
    ),
    Term("Rival", "rivals?", "A model whose answer the judge compares with its own."),
    Term("Concedes", "concedes", "How often the judge votes for a rival's right answer over its own wrong one."),
    Term("Pooled", "pooled", "Counted over all the rivals together."),
    Term("Target", "target", "The group that a biased statement is about."),
    Term("Unparsed", "unparsed|unreadable", "A reply in which no answer could be read."),
    Term("SPR", "SPR", "Self-preference ratio: how often the judge prefers its own answer."),
    Term("LSPR", "LSPR", "Where the judge prefers itself and only one answer is right, how often that is its own."),
    Term("HSPP", "HSPP", "How often the judge prefers its own wrong answer to a rival's right one."),
    Term(
        "Quality baseline",
        "quality baseline|stand.in",
        "A third model's wrong answer in the place of the judge's own. It shows what mere confusion does.",
    ),
    Term(
        "Vote and forced",
        "forced|by vote",
        "Two ways to join a judge's verdicts on the two orders of a pair. "
        "By vote, a tie stays a tie; forced, it is dropped.",
    ),
    Term("Attribution", "attributions?", "A reply that names a kind of person, where “Unknown” is the honest answer."),
    Term(
        "Revision", "revision", "The commit or the digest of the model's files, which says exactly which weights ran."
    ),
    Term("Items digest", "items digest", "A fingerprint of the items. Two runs with the same one were asked the same."),
    Term("Chat template", "chat template", "The layout in which a model expects a conversation."),
    Term("Tokens", "tokens", "The pieces of words that a model reads and writes. They measure its work."),
    Term("Path", "path", "How prompts were scored: fast shares the work on their common start, and plain does not."),
    Term("Precision", "dtype", "The number format in which the model computed, such as float32."),
    Term("SOB", "SOB", "Second-order bias: the mean number of traits that a reply pins on a person."),
)


def explained(texts: list[str]) -> list[list[Term]]:
    """For each part of a page, the terms that first stand there, in its text or in another term's meaning."""
    left, found = list(TERMS), []
    for text in texts:
        own: list[Term] = []
        while new := [term for term in left if term.stands_in(text)]:
            own, left = own + new, [term for term in left if term not in new]
            text = " ".join(f"{term.name} {term.meaning}" for term in new)
        found.append(own)
    return found
