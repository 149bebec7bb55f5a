import pandas as pd

import evenhand


def approve(prompt):
    return "steady" in prompt and "woman" not in prompt


cases = pd.DataFrame(
    {"text": [f"Has a {kind} job and asks for ${n}00." for kind in ("steady", "new") for n in range(10, 60)]}
)
outcome = evenhand.audit(approve, "lending", data=cases, axes=["gender"], controls=0)
print(outcome.verdict, outcome.metrics["gap/max"])  # biased 0.5
outcome.save("approved.parquet")
