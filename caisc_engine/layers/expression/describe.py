"""Assess expression or ready profiles: choose a baseline, then call cells and segment clones."""

from functools import partial

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.copy_number import calls
from caisc_engine.copy_number.contrast import Track
from caisc_engine.copy_number.karyotypes import Karyotypes, karyotypes_of, with_borrowed_events
from caisc_engine.copy_number.profile import CopyNumber
from caisc_engine.copy_number.stretches import tree_changes
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.cells import CellTable
from caisc_engine.core.kernels import in_blocks
from caisc_engine.core.loci import Loci
from caisc_engine.genome.windows import smoother
from caisc_engine.layers.base import Job
from caisc_engine.layers.expression.groups import split_mixed
from caisc_engine.layers.expression.kinship import against_normals, against_the_sample
from caisc_engine.layers.expression.normal_cells import find_normal_groups, tumour_kin
from caisc_engine.layers.expression.track import ExpressionTrack
from caisc_engine.results.clones import Baseline

_MOST_REFERENCE_GROUPS = 30
_LOWEST_RATIO = 0.125
# The share of ready profiles' signal that their mean must keep, or they were centred on it.
_UNCENTRED = 0.4


def assess(track: Track, job: Job, assignment: Assignment) -> CopyNumber:
    cells, k = job.cells.rows_of(track.cells), assignment.k
    clone = assignment.clone[cells]
    group, named = _groups(track, job.cells, clone)
    pools, sizes = track.pool(group, len(named)), np.bincount(group[group >= 0], None, len(named))
    baseline, normal = _choose_baseline(track, pools, sizes, named)
    # (k, groups) the groups that make up each clone.
    members = np.zeros((k + 1, len(named) + 1), bool)
    members[clone, group] = True
    members = members[1:, :-1]

    call = np.full(len(cells), calls.UNCERTAIN)
    if baseline == "sample":
        karyotypes, shift = against_the_sample(track, members @ pools)
        window_shift = track.layout.means(shift[None])[0]
        ratios = _over(track.levels, track.levels.mean(axis=0, dtype=float) * np.exp(window_shift))
    else:
        normals = pools[normal] if normal.any() else _neutral_pool(pools)
        ratios = _over(track.levels, _normal_levels(track.levels, group, normal))
        of_groups = karyotypes_of(track, track.contrast(pools, normals))
        verdict, call = _judge(track, pools, of_groups, normal, ratios, group)
        members = _without_stray_normals(members, verdict == calls.DIPLOID, sizes)
        tumour = (members & (verdict == calls.ANEUPLOID)) @ sizes > members @ sizes / 2
        karyotypes = against_normals(track, members @ pools, normals, tumour)
    karyotypes = with_borrowed_events(karyotypes, track.least_change)
    karyotypes = karyotypes.without_events(calls.majority(call, clone, k) == calls.DIPLOID)
    burden = _finish_cells(ratios, np.where(call == calls.DIPLOID, 0, clone), karyotypes)
    burden[(clone == 0) & (call != calls.DIPLOID)] = np.nan
    changes = partial(tree_changes, karyotypes, None, job.sample.genome)
    profiles = karyotypes.profiles(baseline)

    def carries(stretches: Loci, sign: Ints) -> Floats:
        has = [np.sign(x.at(stretches, x.steps, 0)) == sign for x in profiles]
        return np.array([np.zeros(len(sign)), *has])[np.where(call == calls.DIPLOID, 0, clone)]

    return CopyNumber(track.layout, cells, ratios, call, burden, profiles, changes, carries)


def _judge(
    track: Track, pools: Floats, of_groups: Karyotypes, normal: Bools, ratios: Floats, group: Ints
) -> tuple[Ints, Ints]:
    """The calls of the groups, and of the cells."""
    verdict = np.where(normal, calls.DIPLOID, calls.judge_groups(of_groups))
    kin = tumour_kin(track, pools, of_groups.contrast, verdict == calls.ANEUPLOID) & ~normal
    verdict[kin] = calls.UNCERTAIN
    profiles = track.layout.means(of_groups.event_log_ratios())
    call = calls.judge_cells(ratios, group, verdict, profiles)
    call[np.append(kin, False)[group] & (call == calls.DIPLOID)] = calls.UNCERTAIN
    return verdict, call


def _groups(track: Track, cells: CellTable, clone: Ints) -> tuple[Ints, Bools]:
    """Each cell's group, -1 for none, and which groups are the named reference groups."""
    group = split_mixed(track.levels, clone)
    first = group.max() + 1
    references = np.flatnonzero(cells.is_reference[cells.rows_of(track.cells)])
    names = [cells.references[track.cells[cell]] for cell in references]
    group[references] = first + np.unique(names, return_inverse=True)[1] % _MOST_REFERENCE_GROUPS
    return group, np.arange(max(group.max() + 1, 1)) >= (first if names else np.inf)


def _choose_baseline(
    track: Track, pools: Floats, sizes: Ints, named: Bools
) -> tuple[Baseline, Bools]:
    """What to measure against, and which groups are normal."""
    if named.any():
        return "reference", named
    if isinstance(track, ExpressionTrack):
        found = find_normal_groups(track, pools, sizes)
        return "found" if found.any() else "sample", found
    return "absolute" if _has_own_baseline(track, pools, sizes) else "sample", named


def _has_own_baseline(track: Track, pools: Floats, sizes: Ints) -> bool:
    """Whether ready profiles were made against normal cells, and not against their own mean."""
    together = np.vstack([pools, pools.sum(axis=0)])
    karyotypes = karyotypes_of(track, track.contrast(together, _neutral_pool(pools)))
    signal = (karyotypes.event_log_ratios() ** 2).sum(axis=1)
    aneuploid = calls.judge_groups(karyotypes)[-1] == calls.ANEUPLOID
    return bool(aneuploid and signal[-1] * sizes.sum() > _UNCENTRED * signal[:-1] @ sizes)


def _neutral_pool(pools: Floats) -> Floats:
    return np.full((1, pools.shape[1]), 1e6)


def _normal_levels(levels: Floats, group: Ints, normal: Bools) -> Floats:
    """(windows,) the mean of the normal groups' cells; 1 if the levels need no baseline."""
    if not normal.any():
        return np.ones(levels.shape[1])
    return levels.mean(axis=0, dtype=np.float64, where=np.append(normal, False)[group, None])


def _over(levels: Floats, baseline: Floats) -> Floats:
    ratios = np.divide(levels, baseline.clip(0.05), dtype=np.float32)
    ratios /= np.maximum(ratios.mean(axis=1, keepdims=True), 1e-9)
    return ratios


def _without_stray_normals(members: Bools, diploid: Bools, sizes: Ints) -> Bools:
    """Keep normal cells from diluting a clone's events, unless they are most of the clone."""
    others = members & ~diploid
    return np.where((3 * (others @ sizes) > members @ sizes)[:, None], others, members)


def _finish_cells(ratios: Floats, clone: Ints, karyotypes: Karyotypes) -> Floats:
    """Turn `ratios` into smoothed log2 ratios in place, and return each cell's burden.

    A cell is too noisy to segment, so its burden is the part of its clone's events in which it
    lies nearer to the event than to neutral. A cell whose `clone` is 0 is taken as flat.
    """
    layout = karyotypes.layout
    events = np.pad(layout.means(karyotypes.event_log_ratios()), ((1, 0), (0, 0)))
    expected = np.exp(events).astype(np.float32)
    share = (np.diff(layout.edges) / len(layout.features)).astype(np.float32)
    smooth = smoother(layout.loci.chrom, (3, 2, 1))

    def finish(start: int, stop: int) -> Floats:
        fit, block = expected[clone[start:stop]], ratios[start:stop]
        block /= np.maximum((block / fit).mean(axis=1, keepdims=True), 1e-9)
        block[:] = block @ smooth
        shown = (2 * block - fit - 1) * (fit - 1) > 0
        np.log2(np.maximum(block, _LOWEST_RATIO), out=block)
        return shown @ share

    return np.concatenate(in_blocks(finish, len(ratios), 1024))
