"""From a job to a run: split, fit, ask and measure."""
