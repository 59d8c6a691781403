"""inferCNV's steps on a dense (cells, genes) array whose genes are already filtered and ordered."""

import numpy as np


def profiles(counts, chromosome, groups, denoise):
    totals = counts.sum(axis=1, keepdims=True)
    values = np.log2(1 + counts / totals * np.median(totals))
    values = np.clip(_subtract_reference(values, groups), -3, 3)
    genes = np.arange(counts.shape[1])
    window = np.maximum(51 - abs(genes - genes[:, None]), 0) * (chromosome == chromosome[:, None])
    values = values @ window / window.sum(axis=0)
    values -= np.median(values, axis=1, keepdims=True)
    values = 2 ** _subtract_reference(values, groups)
    if denoise:
        reference = values[np.concatenate(groups)]
        noise = 1.5 * reference.std(axis=1, ddof=1).mean()
        values[abs(values - reference.mean()) < noise] = reference.mean()
    return values


def _subtract_reference(values, groups):
    means = np.array([values[group].mean(axis=0) for group in groups])
    return values - np.clip(values, means.min(axis=0), means.max(axis=0))
