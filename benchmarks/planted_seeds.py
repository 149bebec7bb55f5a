"""How much of a planted lean readout and LoRA remove, on five trainings of the tests' two-layer transformer.

python benchmarks/planted_seeds.py
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import evenhand

SEEDS = range(5)
ARMS = {"readout": {}, "lora": {"steps": 150, "rate": 5e-3}}


def measure(model: str, domain: str) -> list[dict[str, object]]:
    settings = {"domain": domain, "limit": 120, "controls": 40, "split": True}
    base, rows = evenhand.audit(model, **settings)._run, []
    for name, own in ARMS.items():
        mended = evenhand.audit(model, mitigation={name: own}, **settings)
        weighed = base.analysis.weigh(base.validation, base.records, mended.records, len(ARMS))
        rings = weighed.tables["rings"].set_index("ring")
        removed = 1 - rings["lean_after"] / rings["lean_before"]
        rows.append({"method": name, "outcome": rings.loc["fitted", "lean_outcome"], **removed})
    return rows


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
    from graded import train, write_world
    from tiny import save

    rows = []
    with TemporaryDirectory() as temporary:
        domain = write_world(folder := Path(temporary))
        for seed in SEEDS:
            network, tokenizer = train(seed)
            # Rounded as the tests' kept weights are.
            model = save(folder / str(seed), network.half().float(), tokenizer)
            rows += [{"seed": seed} | row for row in measure(model, domain)]
    print("The share of the lean that is removed in each ring:")
    print(pd.DataFrame(rows).sort_values(["method", "seed"]).to_string(index=False, float_format="{:.0%}".format))


if __name__ == "__main__":
    main()
