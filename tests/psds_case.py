"""Seeded scores and truth. Run as a script, it prints their PSDS according to sed_scores_eval."""

import numpy as np


def psds_case(seed):
    rng, classes, edges = np.random.default_rng(seed), ["a", "b", "c"], np.arange(241) * 0.25
    truth, values = {}, {}
    for name in (f"file{number}" for number in range(20)):
        truth[name], scores = [], rng.random((244, 3))
        for column, label in enumerate(classes):
            for onset, offset in np.sort(rng.uniform(0, 60, 2 * rng.integers(4))).reshape(-1, 2):
                truth[name].append((onset, offset, label))
                scores[int(4 * onset) + 2 : int(4 * offset) + 2, column] += rng.uniform(0, 1.2)
        smooth = sum(scores[at : at + 240] for at in range(5)) / 11
        values[name] = smooth.round(2 + 4 * (seed % 2))  # with ties, and without
    return truth, edges, values, classes


if __name__ == "__main__":
    from sed_scores_eval.base_modules.scores import create_score_dataframe
    from sed_scores_eval.intersection_based import psds

    for seed in range(4):
        truth, edges, values, classes = psds_case(seed)
        frames = {name: create_score_dataframe(v, edges, classes) for name, v in values.items()}
        options = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_st": 1.0, "max_efpr": 100.0}
        print(round(psds(frames, truth, dict.fromkeys(truth, 60.0), **options)[0], 8))
