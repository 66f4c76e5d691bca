"""From samples to scores: baselines, detectors, thresholds, and what is not learned."""
