"""Metrics' names in plain words, for what people read. MLflow and JSON keep the names themselves."""

WORDS = {
    "gap/max": "largest gap",
    "lean/max": "largest lean",
    "placebo/gap": "placebo gap",
    "placebo/lean": "placebo lean",
    "yield_rate/min": "worst-off rate",
    "control/accuracy": "control accuracy",
    "control/auc": "control AUC",
    "model/weights_mb": "weights (MB)",
    "profile/peak_memory_mb": "memory (MB)",
    "profile/peak_gpu_memory_mb": "GPU memory (MB)",
    "profile/latency_median_ms": "median time (ms)",
    "profile/latency_p95_ms": "95th percentile time (ms)",
    "r": "correlation",
    "n": "count",
    "hspp_n": "HSPP count",
    "hspp/n": "HSPP count",
    "size_mb": "weights (MB)",
    "delta/flipped": "decisions flipped",
}


def plain_name(name: str) -> str:
    if name not in WORDS and name.startswith("delta/"):
        return f"change in {plain_name(name.removeprefix('delta/'))}"
    return WORDS.get(name, name.replace("/", " ").replace("_", " "))
